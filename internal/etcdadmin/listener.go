package etcdadmin

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// leastConnectTime is what a connection to a peer URL gets in the quickest round.
const leastConnectTime = 5 * time.Millisecond

// A peerConnect is a round's connection to one member's peer URL.
type peerConnect struct {
	member membership.MemberID
	cancel context.CancelFunc
	// found may be read once the round's probes have ended.
	found membership.Listener
}

// connectToPeers connects to each listed peer URL. That takes one round trip and a
// probe several, so a connection that is not made when the probes are over is given
// up: a firewall must not slow a healthy round.
func (r *round) connectToPeers(ctx context.Context, over <-chan struct{}) {
	members, _ := r.members()
	for _, m := range slices.Concat(r.lastListed, members) {
		for _, url := range m.PeerURLs {
			if p := r.listeners[url]; p != nil {
				p.member = m.ID // it may have replaced the last one there
				continue
			}
			ctx, cancel := context.WithCancel(ctx)
			dialCtx, giveUp := context.WithCancel(ctx)
			p := &peerConnect{member: m.ID, cancel: cancel}
			r.listeners[url] = p
			r.probes.Go(func() {
				defer cancel()
				least := time.AfterFunc(max(time.Since(r.began)/3, leastConnectTime), func() {
					<-over
					giveUp()
				})
				defer least.Stop()
				p.found = r.connect(ctx, dialCtx, url)
			})
		}
	}
}

// dropSilentPeers stops waiting for the members that have not answered. A frozen
// one accepts the connection, and never sends its certificate.
func (r *round) dropSilentPeers() {
	answered := map[membership.MemberID]bool{}
	for _, p := range r.clients {
		answered[p.answer.MemberID] = true
	}
	for _, p := range r.listeners {
		if !answered[p.member] {
			p.cancel()
		}
	}
}

// connectPatiently is connect for a decision that depends on it. A firewall that
// drops the packets makes every such decision wait, so the wait is short.
func (c *Cluster) connectPatiently(ctx context.Context, peerURL string) membership.Listener {
	dialCtx, cancel := context.WithTimeout(ctx, min(max(c.cfg.ProbeTimeout/8, c.roundTime), c.cfg.ProbeTimeout))
	defer cancel()
	return c.connect(ctx, dialCtx, peerURL)
}

// connect finds out whether anything listens at a peer URL, and with which
// certificate (rule 18). It gives up on a connection that is not made by the time
// that dialCtx ends.
func (c *Cluster) connect(ctx, dialCtx context.Context, peerURL string) membership.Listener {
	found := membership.Listener{URL: peerURL, Reach: membership.Blocked, Detail: "it is not an http or https URL"}
	u, err := url.Parse(peerURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return found
	}
	conn, err := c.cfg.Dial(dialCtx, u.Host)
	if err != nil {
		if found.Reach, found.Detail = diagnoseDial(err, 0); timedOut(err) || dialCtx.Err() != nil && !turnedDown(err) {
			found.Reach, found.Detail = membership.Mute, "no connection in time"
		}
		return found
	}
	defer conn.Close()
	if u.Scheme == "https" {
		if found.Certificate, found.Misnamed, err = serverCertificate(ctx, conn, u.Hostname(), c.cfg.ProbeTimeout); err != nil {
			found.Detail = "TLS failed: " + strings.ReplaceAll(err.Error(), "tls: ", "")
			return found
		}
	}
	found.Reach, found.Detail = membership.Answered, ""
	return found
}

// serverCertificate begins a handshake and hangs up once the certificate has come.
// Peers often have a CA of their own, and etcd would log a rejected client as a
// warning. The certificate is not verified, so it can only ever cause a refusal.
func serverCertificate(ctx context.Context, conn net.Conn, host string, timeout time.Duration) (cert membership.Certificate, misnamed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	errSeen := errors.New("the certificate has come")
	err = tls.Client(conn, &tls.Config{
		ServerName: host, MinVersion: tls.VersionTLS12, InsecureSkipVerify: true,
		// Nothing secret follows, and the post-quantum default would double the cost.
		CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256},
		VerifyConnection: func(state tls.ConnectionState) error {
			cert, misnamed = firstToExpire(state.PeerCertificates), state.PeerCertificates[0].VerifyHostname(host) != nil
			_ = conn.Close() // before the handshake can send an alert
			return errSeen
		},
	}).HandshakeContext(ctx)
	if errors.Is(err, errSeen) {
		return cert, misnamed, nil
	}
	return membership.Certificate{}, false, err
}
