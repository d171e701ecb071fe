package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const (
	// refusalGrace is how long a new tunnel is watched for the container
	// runtime's report that nothing listens. The protocol has no message for
	// success, and the report follows the stream's acceptance at once.
	refusalGrace = 50 * time.Millisecond
	// maxReport bounds what is read of such a report.
	maxReport = 4 << 10
)

// PortForward connects to a port of a Pod in kube-system through the API
// server, by WebSocket or else by SPDY. The container runtime makes the last hop
// to the Pod's loopback address. ctx bounds the dial, not the connection.
func (c *Client) PortForward(ctx context.Context, pod string, port int) (net.Conn, error) {
	// client-go's dialers heed a context only while they connect, so a late tunnel is closed on arrival.
	result := make(chan dialResult)
	go func() {
		conn, err := c.openTunnel(ctx, pod, port)
		select {
		case result <- dialResult{conn, err}:
		case <-ctx.Done():
			dialResult{conn, err}.discard()
		}
	}()
	var r dialResult
	select {
	case r = <-result:
	case <-ctx.Done():
		r.err = context.Cause(ctx)
	}
	if r.err != nil {
		return nil, fmt.Errorf("port-forward to %s: %w", pod, r.err)
	}
	return r.conn, nil
}

func (c *Client) openTunnel(ctx context.Context, pod string, port int) (net.Conn, error) {
	session, err := c.upgrade(ctx, pod)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = session.Close() })
	defer stop()
	t, err := newTunnel(session, port)
	if err != nil {
		_ = session.Close()
		return nil, err
	}
	select {
	case <-t.reported:
		_ = t.Close()
		return nil, t.failure
	case <-time.After(refusalGrace):
		return t, nil
	}
}

// upgrade makes a session for one tunnel. Sessions are not shared, because a
// stream that is not being read stalls all the others.
func (c *Client) upgrade(ctx context.Context, pod string) (httpstream.Connection, error) {
	request := c.rest.Post().Namespace(metav1.NamespaceSystem).Resource("pods").Name(pod).SubResource("portforward")
	if err := request.Error(); err != nil {
		return nil, err
	}
	// The dialers take no context. Without this one, each dial to an API server that
	// drops packets would keep its socket for minutes after it was given up on.
	config := rest.CopyConfig(c.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) { return next.RoundTrip(r.WithContext(ctx)) })
	})
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(request.URL(), config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, request.URL())
	session, _, err := portforward.NewFallbackDialerForStreaming(webSocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	return session, err
}

type roundTripper func(*http.Request) (*http.Response, error)

// RoundTrip implements http.RoundTripper.
func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// tunnel is a forwarded port. Its Conn is one end of a pipe, which supplies the
// deadlines that streams lack; the other end is copied to and from the stream.
type tunnel struct {
	net.Conn
	close func() error
	// reported is closed once the far end has given up, and failure says why.
	reported chan struct{}
	failure  error
}

func newTunnel(session httpstream.Connection, port int) (*tunnel, error) {
	open := func(kind string) (httpstream.Stream, error) {
		header := http.Header{}
		header.Set(corev1.StreamType, kind)
		header.Set(corev1.PortHeader, strconv.Itoa(port))
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		return session.CreateStream(header)
	}
	reports, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, err
	}
	_ = reports.Close() // only our half: nothing is ever written to it
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return nil, err
	}

	near, far := net.Pipe()
	t := &tunnel{Conn: near, reported: make(chan struct{})}
	t.close = sync.OnceValue(func() error {
		// Closing the session writes to the API server, which may be frozen.
		go session.Close()
		return near.Close()
	})
	go func() {
		report, _ := io.ReadAll(io.LimitReader(reports, maxReport))
		t.failure = io.EOF
		if len(report) > 0 {
			t.failure = errors.New(string(report))
		}
		close(t.reported)
	}()
	go func() {
		_, _ = io.Copy(data, far)
	}()
	go func() {
		_, _ = io.Copy(far, data)
		_ = far.Close()
	}()
	return t, nil
}

// Read ends with the far end's report, if one came after the dial.
func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		select {
		case <-t.reported:
			err = t.failure
		case <-time.After(time.Second):
		}
	}
	return n, err
}

// Close ends the tunnel and its session.
func (t *tunnel) Close() error { return t.close() }
