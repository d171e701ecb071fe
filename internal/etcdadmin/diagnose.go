package etcdadmin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// leastPatience is what a busy etcd may need to begin a reply.
const leastPatience = 250 * time.Millisecond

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
	case timedOut && patience < leastPatience:
		return membership.Slow, fmt.Sprintf("no reply within %s, which is a very short --probe-timeout", patience)
	case timedOut && t.heard:
		return membership.Slow, fmt.Sprintf("no reply within %s", patience)
	case timedOut:
		return membership.Mute, fmt.Sprintf("no reply within %s", patience)
	case !t.heard && !t.secure:
		return membership.HungUp, "the connection was closed with no reply; it may expect https:// URLs"
	case !t.heard:
		return membership.HungUp, "the connection was closed with no reply; it may expect http:// URLs"
	case !t.secure:
		return membership.Blocked, "the reply was not gRPC: this is not etcd's client port, or it expects https:// URLs"
	case expired(t.cert):
		return membership.Blocked, fmt.Sprintf("its certificate (%s) expired on %s", t.cert.Name, t.cert.NotAfter.UTC().Format(time.RFC3339))
	case expired(ours):
		return membership.Blocked, fmt.Sprintf("the client certificate (%s) expired on %s", ours.Name, ours.NotAfter.UTC().Format(time.RFC3339))
	case t.tlsErr != nil:
		return membership.Blocked, diagnoseTLS(t.tlsErr, ours)
	}
	return membership.Blocked, "the connection was closed after the TLS handshake: this is not etcd's client port, or it rejects the client certificate"
}

// diagnoseTLS names the flag that is at fault. Go presents no certificate that the
// server's CAs did not sign, so a wrong one draws the same alert as none.
func diagnoseTLS(err error, ours membership.Certificate) string {
	text := "TLS failed: " + strings.ReplaceAll(err.Error(), "tls: ", "")
	_, unknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch rejected := strings.HasSuffix(text, "certificate required") || strings.HasSuffix(text, "bad certificate"); {
	case unknownCA:
		return text + "; --cacert must be the CA that signed etcd's certificate"
	case notTLS:
		return text + "; it may expect http:// URLs"
	case rejected && ours.Name == "":
		return text + "; pass --cert and --key"
	case rejected:
		return text + "; etcd does not accept the client certificate " + ours.Name
	}
	return text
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
