//go:build e2e || bench

package rig

import (
	"path/filepath"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// ClientURL is where the machine's member serves clients.
func (m *Machine) ClientURL() string { return "https://" + m.Address + ":2379" }

// PeerURL is where the machine's member serves its peers.
func (m *Machine) PeerURL() string { return "https://" + m.Address + ":2380" }

// EtcdCert is kubeadm's health-check client certificate, as the test sees it.
func (m *Machine) EtcdCert() sandbox.KeyPair {
	dir := m.Path(pkiDir + "/etcd")
	return sandbox.KeyPair{
		CertFile: filepath.Join(dir, "healthcheck-client.crt"),
		KeyFile:  filepath.Join(dir, "healthcheck-client.key"),
		CAFile:   filepath.Join(dir, "ca.crt"),
	}
}

// Etcd returns a client of this machine's member alone. The rig closes it.
func (m *Machine) Etcd() *clientv3.Client {
	m.t.Helper()
	r := m.rig
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clients[m] == nil {
		tls, err := m.EtcdCert().ClientTLS()
		sandboxtest.Check(m.t, err)
		client, err := sandbox.Dial(m.ClientURL(), tls, grpc.WithContextDialer(r.dialAsObserver))
		sandboxtest.Check(m.t, err)
		r.clients[m] = client
	}
	return r.clients[m]
}

// WaitEtcd waits until the machine's member serves a linearizable read.
func (m *Machine) WaitEtcd() {
	m.t.Helper()
	sandboxtest.Eventually(m.t, "etcd on "+m.Name, func() error {
		_, err := memberList(m.Etcd())
		return err
	})
}

// KillEtcd kills the machine's member, and waits until every other has noticed.
func (m *Machine) KillEtcd() {
	m.t.Helper()
	list, err := memberList(m.Etcd())
	sandboxtest.Check(m.t, err)
	tls, err := m.EtcdCert().ClientTLS()
	sandboxtest.Check(m.t, err)
	m.Kill("etcd")
	for _, peer := range list.Members {
		if peer.ID != list.Header.MemberId {
			sandboxtest.WaitPeerMissed(m.t, peer.ClientURLs[0], tls, membership.MemberID(list.Header.MemberId))
		}
	}
}

func (r *Rig) serving() (clients []*clientv3.Client) {
	for _, m := range r.Machines() {
		if m.Signal("etcd", 0) > 0 {
			clients = append(clients, m.Etcd())
		}
	}
	return clients
}

// Members returns the linearizable member list.
func (r *Rig) Members() []*pb.Member {
	r.t.Helper()
	return clients(r.serving).members(r.t)
}

// Voters returns the sorted names of the voting members.
func (r *Rig) Voters() []string {
	r.t.Helper()
	return voterNames(r.Members())
}

// WantVoters ends the test unless these are the voters.
func (r *Rig) WantVoters(want ...string) {
	r.t.Helper()
	if got := r.Voters(); !slices.Equal(got, want) {
		r.t.Fatalf("the voters are %v, want %v", got, want)
	}
}

// Leader returns the machine whose member leads.
func (r *Rig) Leader() *Machine {
	r.t.Helper()
	leader, machines := clients(r.serving).leader(r.t), r.Machines()
	return machines[slices.IndexFunc(machines, func(m *Machine) bool { return m.ClientURL() == leader.Endpoints()[0] })]
}

// Lead makes this machine's member the leader.
func (m *Machine) Lead() {
	m.t.Helper()
	clients(m.rig.serving).lead(m.t, m.Etcd())
}
