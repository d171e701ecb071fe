//go:build e2e || bench

package rig

import (
	"context"
	"fmt"
	"slices"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func (f *Fleet) url(address string, port int) string {
	if f.opts.TLS {
		return fmt.Sprintf("https://%s:%d", address, port)
	}
	return fmt.Sprintf("http://%s:%d", address, port)
}

// ClientURL is where the host's member serves clients.
func (h *Host) ClientURL() string { return h.fleet.url(h.Address, 2379) }

// PeerURL is where the host's member serves its peers.
func (h *Host) PeerURL() string { return h.fleet.url(h.Address, 2380) }

func (h *Host) dial(t testing.TB) *clientv3.Client {
	t.Helper()
	tls, err := h.fleet.ClientCert.ClientTLS()
	sandboxtest.Check(t, err)
	client, err := sandbox.Dial(h.ClientURL(), tls, grpc.WithContextDialer(h.fleet.dialAsObserver))
	sandboxtest.Check(t, err)
	return client
}

// Etcd returns a client of this host's member alone. The fleet closes it.
func (h *Host) Etcd(t testing.TB) *clientv3.Client {
	t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.client == nil {
		h.client = h.dial(t)
	}
	return h.client
}

func (h *Host) closeClient() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.client != nil {
		_ = h.client.Close() // It fails only if it is closed already.
		h.client = nil
	}
}

// Status waits for the host's member to say what it is. That needs no quorum.
func (h *Host) Status(t testing.TB) (status *pb.StatusResponse) {
	t.Helper()
	sandboxtest.Eventually(t, "the status of etcd on "+h.Name, func() (err error) {
		status, err = memberStatus(h.Etcd(t))
		return err
	})
	return status
}

// WaitHealthy waits until these hosts, by default all but the spares, have the
// only members of one cluster, and each is a voter that serves a linearizable read.
func (f *Fleet) WaitHealthy(t testing.TB, hosts ...string) {
	t.Helper()
	if hosts == nil {
		hosts = names(f.Hosts()[:f.opts.Members])
	}
	want := slices.Sorted(slices.Values(hosts))
	sandboxtest.Eventually(t, fmt.Sprint("a healthy cluster of ", want), func() error {
		clusters := map[uint64]bool{}
		for _, name := range hosts {
			list, err := memberList(f.Host(name).Etcd(t))
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if len(list.Members) != len(want) || !slices.Equal(voterNames(list.Members), want) {
				return fmt.Errorf("%s lists %v", name, list.Members)
			}
			if clusters[list.Header.ClusterId] = true; len(clusters) > 1 {
				return fmt.Errorf("%s is in another cluster", name)
			}
		}
		return nil
	})
}

// WantEqualData waits until the hosts that run etcd have one revision and hash.
// Nothing may be writing faster than they can be asked.
func (f *Fleet) WantEqualData(t testing.TB) {
	t.Helper()
	sandboxtest.Eventually(t, "equal hashes", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), sandboxtest.Patience)
		defer cancel()
		var hashes []string
		for _, client := range f.serving(t)() {
			reply, err := pb.NewMaintenanceClient(client.ActiveConnection()).HashKV(ctx, &pb.HashKVRequest{})
			if err != nil {
				return err
			}
			hashes = append(hashes, fmt.Sprintf("%x at revision %d", reply.Hash, reply.Header.Revision))
		}
		if len(hashes) < 2 || len(slices.Compact(slices.Clone(hashes))) != 1 {
			return fmt.Errorf("the members have %q", hashes)
		}
		return nil
	})
}

func (f *Fleet) serving(t testing.TB) clients {
	return func() (clients []*clientv3.Client) {
		for _, h := range f.Hosts() {
			if h.Signal("etcd", 0) > 0 {
				clients = append(clients, h.Etcd(t))
			}
		}
		return clients
	}
}

// Members returns the member list of the first host that has quorum.
func (f *Fleet) Members(t testing.TB) []*pb.Member {
	t.Helper()
	return f.serving(t).members(t)
}

// Leader returns the first host whose member leads.
func (f *Fleet) Leader(t testing.TB) *Host {
	t.Helper()
	leader, hosts := f.serving(t).leader(t), f.Hosts()
	return hosts[slices.IndexFunc(hosts, func(h *Host) bool { return h.Etcd(t) == leader })]
}

// Lead makes this host's member the leader.
func (h *Host) Lead(t testing.TB) {
	t.Helper()
	h.fleet.serving(t).lead(t, h.Etcd(t))
}

// StartWriter starts a load through these hosts, by default all but the spares,
// and waits for its first writes. It ends with the test at the latest.
func (f *Fleet) StartWriter(t testing.TB, through ...*Host) *sandbox.Writer {
	t.Helper()
	if through == nil {
		through = f.Hosts()[:f.opts.Members]
	}
	var endpoints []string
	for _, h := range through {
		endpoints = append(endpoints, h.ClientURL())
	}
	client := through[0].dial(t)
	client.SetEndpoints(endpoints...)
	writer := sandbox.StartWriter(t.Context(), client, sandbox.WriterOptions{Writers: 2})
	t.Cleanup(func() {
		writer.Stop()
		_ = client.Close()
	})
	sandboxtest.Check(t, writer.WaitForWrites(sandboxtest.Context(t), 5))
	return writer
}
