package etcdadmin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// A trace records how far a connection got. gRPC flattens every transport error
// into text, yet a refused connection and a rejected certificate mean opposite
// things (rule 5).
type trace struct {
	to destination
	// progress is called whenever the far end shows life.
	progress func()

	mu        sync.Mutex
	dialErr   error
	resolving bool // a host name is being looked up
	connected bool
	heard     bool // a byte came back, since the probe began
	tlsErr    error
	// cert is the server's, and issuer the first of its CAs to expire.
	cert, issuer membership.Certificate
	// member is who answers on this connection, and removed is when we removed it.
	member  membership.MemberID
	removed time.Time
	// alone is set if that member listed no other.
	alone bool
	// quota is that member's, once it has been read from its metrics.
	quota int64
}

func (t *trace) note(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func (t *trace) dial(ctx context.Context, dial DialFunc, hostPort string) (net.Conn, error) {
	t.note(func() {
		t.dialErr, t.resolving, t.connected, t.heard, t.tlsErr = nil, false, false, false, nil
		t.member, t.removed, t.quota = 0, time.Time{}, 0
	})
	// The probe may end while the dial still runs, and a name server that hangs must
	// not be taken for a member that does (rule 13).
	conn, err := dial(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		DNSStart: func(httptrace.DNSStartInfo) { t.note(func() { t.resolving = true }) },
		DNSDone:  func(done httptrace.DNSDoneInfo) { t.note(func() { t.resolving = done.Err != nil }) },
	}), hostPort)
	t.note(func() { t.dialErr, t.connected, t.resolving = err, err == nil, t.resolving && err != nil })
	if err != nil {
		return nil, err
	}
	t.progress()
	return watchedConn{conn, func(n int, err error) {
		if n > 0 {
			t.progress()
		}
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
	} else if accepted, ok := info.(credentials.TLSInfo); ok && len(accepted.State.VerifiedChains) > 0 {
		chain = accepted.State.VerifiedChains[0]
	} else if ok {
		chain = accepted.State.PeerCertificates
	}
	t.note(func() {
		t.tlsErr = err
		if len(chain) > 0 {
			t.cert, t.issuer = describeCertificate(chain[0]), firstToExpire(chain[1:])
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
	return membership.Certificate{Name: cert.Subject.String(), NotBefore: cert.NotBefore, NotAfter: cert.NotAfter}
}

func firstToExpire(chain []*x509.Certificate) membership.Certificate {
	if len(chain) == 0 {
		return membership.Certificate{}
	}
	return describeCertificate(slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }))
}

func (t *trace) certificates() (cert, issuer membership.Certificate) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.cert, t.issuer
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
