package etcdadmin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// A trace records how far a connection got. gRPC flattens every transport error
// into text, yet a refused connection and a rejected certificate mean opposite
// things (rule 5).
type trace struct {
	secure bool

	mu        sync.Mutex
	dialErr   error
	connected bool
	heard     bool // a byte came back
	tlsErr    error
	cert      membership.Certificate
	// member is who answers on this connection, and removed is when we removed it.
	member  membership.MemberID
	removed time.Time
}

func (t *trace) note(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func (t *trace) dial(ctx context.Context, dial func(context.Context, string) (net.Conn, error), hostPort string) (net.Conn, error) {
	t.note(func() {
		t.dialErr, t.connected, t.heard, t.tlsErr = nil, false, false, nil
		t.member, t.removed = 0, time.Time{}
	})
	conn, err := dial(ctx, hostPort)
	t.note(func() { t.dialErr, t.connected = err, err == nil })
	if err != nil {
		return nil, err
	}
	return watchedConn{conn, func(n int, err error) {
		t.note(func() {
			t.heard = t.heard || n > 0
			if errors.Is(err, ErrTunnel) {
				t.dialErr = err
			}
		})
	}}, nil
}

// watchedConn reports the result of each read.
type watchedConn struct {
	net.Conn
	onRead func(n int, err error)
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.onRead(n, err)
	return n, err
}

// tracedTLS records a handshake's certificate and error.
type tracedTLS struct {
	credentials.TransportCredentials
	trace *trace
}

func (c tracedTLS) Clone() credentials.TransportCredentials {
	return tracedTLS{c.TransportCredentials.Clone(), c.trace}
}

func (c tracedTLS) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	t := c.trace
	conn, info, err := c.TransportCredentials.ClientHandshake(ctx, authority, raw)
	var chain []*x509.Certificate
	if rejected, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		chain = rejected.UnverifiedCertificates
	} else if accepted, ok := info.(credentials.TLSInfo); ok {
		chain = accepted.State.PeerCertificates
	}
	t.note(func() {
		t.tlsErr = err
		if len(chain) > 0 {
			t.cert = describeCertificate(chain[0])
		}
	})
	if err != nil {
		return nil, nil, err
	}
	// In TLS 1.3 the server's verdict on our certificate follows the handshake.
	return watchedConn{conn, func(_ int, err error) {
		if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
			t.note(func() { t.tlsErr = err })
		}
	}}, info, nil
}

func describeCertificate(cert *x509.Certificate) membership.Certificate {
	return membership.Certificate{Name: cert.Subject.String(), NotAfter: cert.NotAfter}
}

func (t *trace) certificate() membership.Certificate {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.cert
}

// exitTime is how long a removed member takes to exit: a second, and a margin.
const exitTime = 3 * time.Second

// justRemoved reports whether the member on this connection is on its way out. It
// may apply its removal at any moment, and must not be asked for its Status.
func (t *trace) justRemoved() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Since(t.removed) < exitTime
}

// replied reports whether the far end sent anything at all.
func (t *trace) replied() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.heard
}

// diagnose says why a call got no reply from etcd. If timedOut, it was given
// up on after patience.
func (t *trace) diagnose(timedOut bool, patience time.Duration, ours membership.Certificate) (membership.Reach, string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.dialErr != nil:
		return diagnoseDial(t.dialErr, patience)
	case !t.connected:
		return membership.Unreachable, fmt.Sprintf("no connection within %s", patience)
	case timedOut:
		return membership.Mute, fmt.Sprintf("no reply within %s", patience)
	case !t.heard && !t.secure:
		return membership.Mute, "the connection was closed with no reply; does it expect TLS?"
	case !t.heard:
		return membership.Mute, "the connection was closed with no reply"
	case !t.secure:
		return membership.Blocked, "the reply was not gRPC; does it expect TLS?"
	case expired(t.cert):
		return membership.Blocked, fmt.Sprintf("its certificate (%s) expired on %s", t.cert.Name, t.cert.NotAfter.UTC().Format(time.RFC3339))
	case expired(ours):
		return membership.Blocked, fmt.Sprintf("the client certificate (%s) expired on %s", ours.Name, ours.NotAfter.UTC().Format(time.RFC3339))
	case t.tlsErr != nil:
		return membership.Blocked, "TLS failed: " + strings.ReplaceAll(t.tlsErr.Error(), "tls: ", "")
	}
	return membership.Blocked, "the connection was closed after the TLS handshake; does it accept the client certificate?"
}

func expired(cert membership.Certificate) bool {
	return !cert.NotAfter.IsZero() && time.Now().After(cert.NotAfter)
}

// diagnoseDial counts as evidence only what the far end, or the network near it,
// did. Whatever else fails is this host's trouble.
func diagnoseDial(err error, patience time.Duration) (membership.Reach, string) {
	if errors.Is(err, ErrTunnel) {
		return membership.Blocked, err.Error()
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return membership.Unresolved, fmt.Sprintf("the name %s does not resolve", dns.Name)
	}
	for _, errno := range []syscall.Errno{syscall.ECONNREFUSED, syscall.EHOSTUNREACH, syscall.EHOSTDOWN, syscall.ECONNRESET} {
		if errors.Is(err, errno) {
			return membership.Unreachable, errno.Error()
		}
	}
	// A probe runs out of time by being cancelled, and takes its dial with it.
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() || errors.Is(err, context.Canceled) {
		return membership.Unreachable, fmt.Sprintf("no connection within %s", patience)
	}
	return membership.Blocked, err.Error()
}
