package kops

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

const (
	// listenTimeout is ample between control-plane hosts. Every round waits this
	// long for a machine that is gone.
	listenTimeout = time.Second
	// askTimeout allows for a port-forward from afar.
	askTimeout = 3 * time.Second
)

// listens reports whether a port accepts connections.
func listens(ctx context.Context, address string, port int) bool {
	conn, err := (&net.Dialer{Timeout: listenTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(address, strconv.Itoa(port)))
	if err == nil {
		_ = conn.Close() // nothing was written
	}
	return err == nil
}

// askName returns the host name of the member that serves on a Node, or "". It
// tries the Node's address and a port-forward at once.
func (m manager) askName(ctx context.Context, forwarder kube.Forwarder, node, address string) string {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var routes []func() (net.Conn, error)
	if address != "" {
		routes = append(routes, func() (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(address, strconv.Itoa(m.ports.client)))
		})
	}
	if forwarder != nil {
		routes = append(routes, func() (net.Conn, error) { return forwarder.PortForward(ctx, m.app()+"-"+node, m.ports.client) })
	}
	names := make(chan string, len(routes))
	for _, dial := range routes {
		go func() {
			conn, err := dial()
			if err != nil {
				names <- ""
				return
			}
			defer conn.Close()
			if m.scheme == "http" {
				names <- m.listedHost(ctx, conn)
			} else {
				names <- m.certifiedHost(ctx, conn)
			}
		}()
	}
	for range routes {
		if name := <-names; name != "" {
			return name
		}
	}
	return ""
}

// certifiedHost reads the member's host name from the server's certificate and
// hangs up. The name only says where to look: the probe that follows verifies
// the certificate, and goes by the IDs in the reply.
func (m manager) certifiedHost(ctx context.Context, conn net.Conn) (host string) {
	_ = tls.Client(conn, &tls.Config{
		InsecureSkipVerify: true, //nolint:gosec // the handshake is never completed
		VerifyConnection: func(state tls.ConnectionState) error {
			for _, name := range state.PeerCertificates[0].DNSNames {
				// The certificate also has the member's bare name, and may have a
				// host that all members share.
				name = strings.ToLower(name)
				member, _, ok := splitHost(name)
				named := strings.EqualFold(member, state.PeerCertificates[0].Subject.CommonName) || strings.HasPrefix(member, MemberName(m.cluster, ""))
				// Private addresses repeat: from afar, this may be another cluster's.
				if ok && named && strings.HasSuffix(name, m.domain) {
					host = name
				}
			}
			return errors.New("seen enough")
		},
	}).HandshakeContext(ctx)
	return host
}

// listedHost asks a member on plain HTTP, which has no certificate to go by, for the
// member list, and returns the peer host of the member that replied.
func (m manager) listedHost(ctx context.Context, conn net.Conn) string {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, m.clientURL("127.0.0.1")+"/v3/cluster/member/list", strings.NewReader("{}"))
	if err != nil {
		return ""
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	var list struct {
		Header struct {
			MemberID string `json:"member_id"`
		} `json:"header"`
		Members []struct {
			ID       string   `json:"ID"`
			PeerURLs []string `json:"peerURLs"`
		} `json:"members"`
	}
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&list) != nil {
		return ""
	}
	for _, member := range list.Members {
		if member.ID != list.Header.MemberID || len(member.PeerURLs) == 0 {
			continue
		}
		peer, _ := layout.ParseEndpoint(member.PeerURLs[0])
		if host := strings.ToLower(peer.Host); strings.Contains(host, internalDomain) && strings.HasSuffix(host, m.domain) {
			return host
		}
	}
	return ""
}
