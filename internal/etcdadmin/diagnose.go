package etcdadmin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// leastPatience is what a busy etcd may need to begin a reply.
const leastPatience = 250 * time.Millisecond

// diagnose says why a call got no reply from etcd. If gaveUp, the wait for it
// ended after patience.
func (t *trace) diagnose(gaveUp bool, patience time.Duration, ours membership.Certificate) (membership.Reach, string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case gaveUp && patience < leastPatience && !turnedDown(t.dialErr):
		return membership.Slow, fmt.Sprintf("no reply within %s, which is a very short --probe-timeout", patience)
	case t.dialErr != nil && (!t.resolving || !timedOut(t.dialErr)):
		return diagnoseDial(t.dialErr, patience)
	case t.resolving:
		return membership.Unresolved, fmt.Sprintf("its name was not resolved within %s", patience)
	case !t.connected:
		return membership.Unreachable, fmt.Sprintf("no connection within %s", patience)
	case gaveUp && t.heard:
		return membership.Slow, fmt.Sprintf("no reply within %s", patience)
	case gaveUp:
		return membership.Mute, fmt.Sprintf("no reply within %s", patience)
	case !t.heard:
		return membership.HungUp, "the connection was closed with no reply; it may expect " + t.to.scheme(!t.to.secure) + " URLs"
	case !t.to.secure:
		return membership.Blocked, "the reply was not gRPC: this is not etcd's client port, or it expects " + t.to.scheme(true) + " URLs"
	case t.cert.Fault(time.Now()) != "":
		return membership.Blocked, fmt.Sprintf("its certificate (%s) %s", t.cert.Name, t.cert.Fault(time.Now()))
	case ours.Fault(time.Now()) != "":
		return membership.Blocked, fmt.Sprintf("the client certificate (%s) %s", ours.Name, ours.Fault(time.Now()))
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
	rejection, invalid := errors.AsType[x509.CertificateInvalidError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch rejected := strings.HasSuffix(text, "certificate required") || strings.HasSuffix(text, "bad certificate"); {
	case unknownCA:
		return text + "; --cacert must be the CA that signed etcd's certificate"
	case invalid && rejection.Reason == x509.Expired:
		ca := describeCertificate(rejection.Cert)
		return fmt.Sprintf("the CA certificate (%s) %s", ca.Name, ca.Fault(time.Now()))
	case strings.HasSuffix(text, "expired certificate"):
		return fmt.Sprintf("etcd calls the client certificate (%s) expired or not yet valid, though it is valid by this host's clock; check the clocks of both hosts", ours.Name)
	case notTLS:
		return text + "; it may expect http:// URLs"
	case rejected && ours.Name == "":
		return text + "; pass --cert and --key"
	case rejected:
		return text + "; etcd does not accept the client certificate " + ours.Name
	}
	return text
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
	if errno, _ := errors.AsType[syscall.Errno](err); turnedDown(err) {
		return membership.Unreachable, errno.Error()
	}
	if timedOut(err) {
		return membership.Unreachable, fmt.Sprintf("no connection within %s", patience)
	}
	return membership.Blocked, err.Error()
}

// turnedDown reports whether a dial got an answer, and it was no.
func turnedDown(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{syscall.ECONNREFUSED, syscall.EHOSTUNREACH, syscall.EHOSTDOWN, syscall.ECONNRESET}, errno)
}

// timedOut reports whether a dial ran out of time. A probe does so by being
// cancelled, and takes its dial with it.
func timedOut(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout() || errors.Is(err, context.Canceled)
}
