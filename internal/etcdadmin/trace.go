package etcdadmin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"sync"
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
