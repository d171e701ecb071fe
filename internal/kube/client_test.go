package kube

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

func clientOf(t *testing.T, timeout time.Duration, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := NewClient(&rest.Config{Host: server.URL}, timeout)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestHungAPIServerIsGivenUpOn(t *testing.T) {
	client := clientOf(t, 20*time.Millisecond, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err := client.Nodes(t.Context(), ControlPlaneLabel)
	if err == nil || !strings.Contains(err.Error(), "did not answer within 20ms") {
		t.Errorf("got %v", err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		t.Error("the error passes for the caller's own deadline")
	}
}

func TestKubeconfigs(t *testing.T) {
	root := t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(root, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	const base = `
clusters: [{name: a, cluster: {server: "https://192.0.2.1"}}, {name: b, cluster: {server: "https://192.0.2.2"}}]
contexts: [{name: a, context: {cluster: a, user: u}}, {name: b, context: {cluster: b, user: u}}]
current-context: a
`
	locate := func(hostPath string) string { return filepath.Join(root, hostPath) }

	plain := write("plain", base+"users: [{name: u, user: {token: t}}]")
	if config, err := LoadConfig(plain, "b"); err != nil || config.Host != "https://192.0.2.2" {
		t.Errorf("context b: %v, %v", config, err)
	}
	if _, err := LoadConfig(plain, "c"); err == nil || !strings.Contains(err.Error(), `"c"`) {
		t.Errorf("unknown context: %v", err)
	}

	cert, key := write("cert", ""), write("key", "")
	write("files", base+"users: [{name: u, user: {client-certificate: /cert, client-key: key}}]")
	if config, err := LoadHostConfig("/files", locate); err != nil || config.CertFile != cert || config.KeyFile != key {
		t.Errorf("files of a mounted host: %v, %v", config, err)
	}
	write("plugin", base+"users: [{name: u, user: {exec: {command: login}}}]")
	if _, err := LoadHostConfig("/plugin", locate); err == nil || !strings.Contains(err.Error(), "credential plugin") {
		t.Errorf("a mounted host's plugin: %v", err)
	}
}

// oldAPIServer forwards by SPDY alone, as before Kubernetes 1.31. The WebSocket
// path is tested end to end against a real kubelet.
func oldAPIServer(serve func(reports, data httpstream.Stream)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || r.URL.Path != "/api/v1/namespaces/kube-system/pods/etcd-cp-1/portforward" {
			http.Error(w, "no such thing", http.StatusBadRequest)
			return
		}
		if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
			return
		}
		streams := make(chan httpstream.Stream, 2)
		session := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(s httpstream.Stream, replied <-chan struct{}) error {
			go func() { <-replied; streams <- s }()
			return nil
		})
		defer session.Close()
		reports, data := <-streams, <-streams
		if reports.Headers().Get(corev1.StreamType) != corev1.StreamTypeError {
			reports, data = data, reports
		}
		serve(reports, data)
		<-session.CloseChan()
	}
}

func TestPortForwardFallsBackToSPDY(t *testing.T) {
	client := clientOf(t, time.Minute, oldAPIServer(func(_, data httpstream.Stream) {
		_, _ = io.WriteString(data, data.Headers().Get(corev1.PortHeader))
		_, _ = io.Copy(data, data)
	}))
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := client.PortForward(ctx, "etcd-cp-1", 2379)
	cancel() // the connection outlives the dial's context
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, " echo"); err != nil {
		t.Fatal(err)
	}
	got := make([]byte, len("2379 echo"))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != "2379 echo" {
		t.Errorf("read %q, %v", got, err)
	}
	_ = conn.SetReadDeadline(time.Now())
	if _, err := conn.Read(got); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("read past the deadline: %v", err)
	}

	if _, err := client.PortForward(t.Context(), "etcd-cp-2", 2379); err == nil || !strings.Contains(err.Error(), "etcd-cp-2") {
		t.Errorf("missing Pod: %v", err)
	}
}

func TestPortForwardToClosedPort(t *testing.T) {
	client := clientOf(t, time.Minute, oldAPIServer(func(reports, data httpstream.Stream) {
		_, _ = io.WriteString(reports, "connection refused")
		_ = reports.Close()
		_ = data.Close()
	}))
	conn, err := client.PortForward(t.Context(), "etcd-cp-1", 2379)
	if err == nil { // the report came late
		defer conn.Close()
		_, err = conn.Read(make([]byte, 1))
	}
	if err == nil || !strings.Contains(err.Error(), "connection refused") {
		t.Errorf("got %v, want the runtime's report", err)
	}
}

func TestPartOfAListIsAnError(t *testing.T) {
	client := clientOf(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"metadata": {"continue": "more"}, "items": [{"metadata": {"name": "cp-1"}}]}`)
	})
	_, nodesErr := client.Nodes(t.Context(), ControlPlaneLabel)
	_, podsErr := client.SystemPods(t.Context(), "component=etcd")
	for _, err := range []error{nodesErr, podsErr} {
		if err == nil || !strings.Contains(err.Error(), "only part of a list") {
			t.Errorf("got %v", err)
		}
	}
}
