package etcdadmin

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// probePeer finds out whether anything lives behind a peer URL. Any byte back is
// a sign of life, a TLS alert too; an accepted connection is not, since the
// kernel accepts for a frozen process. Where the peer port trusts our certificate
// it also gives a member list, which a member restarted without quorum gives
// nowhere else.
func (c *Cluster) probePeer(ctx context.Context, url string, progress func()) membership.PeerAnswer {
	answer := membership.PeerAnswer{URL: url, Reach: membership.Blocked}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(url, "/")+"/members", http.NoBody)
	if err != nil || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		answer.Detail = "it is not an http or https URL"
		return answer
	}
	t := &trace{to: destination{secure: req.URL.Scheme == "https"}, progress: progress}
	transport := &http.Transport{
		TLSClientConfig:   c.cfg.TLS.Clone(),
		DisableKeepAlives: true,
		DialContext: func(_ context.Context, _, hostPort string) (net.Conn, error) {
			conn, err := t.dial(ctx, c.cfg.Dial, hostPort)
			if err == nil {
				// The transport lets a handshake outlive its request.
				context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			return conn, err
		},
	}
	resp, err := transport.RoundTrip(req)
	if !t.replied() {
		answer.Reach, answer.Detail = t.diagnose(ctx.Err() != nil, c.cfg.ProbeTimeout, membership.Certificate{})
		return answer
	}
	answer.Reach = membership.Answered
	if err != nil {
		return answer
	}
	defer resp.Body.Close()

	var list []struct {
		ID         uint64   `json:"id"`
		Name       string   `json:"name"`
		IsLearner  bool     `json:"isLearner"`
		PeerURLs   []string `json:"peerURLs"`
		ClientURLs []string `json:"clientURLs"`
	}
	if answer.ClusterID.UnmarshalText([]byte(resp.Header.Get("X-Etcd-Cluster-ID"))) != nil || answer.ClusterID == 0 ||
		json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&list) != nil {
		return answer
	}
	for _, m := range list {
		answer.Members = append(answer.Members, membership.Member{
			ID: membership.MemberID(m.ID), Name: m.Name, Learner: m.IsLearner, PeerURLs: m.PeerURLs, ClientURLs: m.ClientURLs,
		})
	}
	return answer
}
