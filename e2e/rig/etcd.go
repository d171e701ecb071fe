//go:build e2e || bench

package rig

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const attemptTimeout = 2 * time.Second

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
		_, err := m.members()
		return err
	})
}

// KillEtcd kills the machine's member, and waits until every other has noticed.
func (m *Machine) KillEtcd() {
	m.t.Helper()
	list, err := m.members()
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

func (m *Machine) members() (*clientv3.MemberListResponse, error) {
	ctx, cancel := context.WithTimeout(m.t.Context(), attemptTimeout)
	defer cancel()
	return m.Etcd().MemberList(ctx)
}

// eachServing offers every machine that runs etcd to try, until it succeeds.
func (r *Rig) eachServing(what string, try func(*Machine) error) {
	r.t.Helper()
	sandboxtest.Eventually(r.t, what, func() error {
		err := errors.New("no machine runs etcd")
		for _, m := range r.Machines() {
			if m.Signal("etcd", 0) > 0 {
				if err = try(m); err == nil {
					break
				}
			}
		}
		return err
	})
}

// Members returns the linearizable member list.
func (r *Rig) Members() (members []*pb.Member) {
	r.t.Helper()
	r.eachServing("the member list", func(m *Machine) error {
		list, err := m.members()
		if err == nil {
			members = list.Members
		}
		return err
	})
	return members
}

// Voters returns the sorted names of the voting members.
func (r *Rig) Voters() []string {
	r.t.Helper()
	var names []string
	for _, member := range r.Members() {
		if !member.IsLearner {
			names = append(names, member.Name)
		}
	}
	slices.Sort(names)
	return names
}

// WantVoters ends the test unless these are the voters.
func (r *Rig) WantVoters(want ...string) {
	r.t.Helper()
	if got := r.Voters(); !slices.Equal(got, want) {
		r.t.Fatalf("the voters are %v, want %v", got, want)
	}
}

// Leader returns the machine whose member leads.
func (r *Rig) Leader() (leader *Machine) {
	r.t.Helper()
	r.eachServing("a leader", func(m *Machine) error {
		ctx, cancel := context.WithTimeout(r.t.Context(), attemptTimeout)
		defer cancel()
		status, err := pb.NewMaintenanceClient(m.Etcd().ActiveConnection()).Status(ctx, &pb.StatusRequest{})
		if err == nil && status.Leader != status.Header.MemberId {
			err = errors.New("no member leads")
		}
		leader = m
		return err
	})
	return leader
}

// Lead makes this machine's member the leader.
func (m *Machine) Lead() {
	m.t.Helper()
	sandboxtest.Eventually(m.t, m.Name+" to lead", func() error {
		list, err := m.members()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(m.t.Context(), sandboxtest.Patience)
		defer cancel()
		_, err = m.rig.Leader().Etcd().MoveLeader(ctx, list.Header.MemberId)
		return err
	})
}
