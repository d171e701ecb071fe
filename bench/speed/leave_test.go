//go:build bench

package speed

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/quorate-etcd/quorate/bench/load"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// warmUp keeps an API server's busy first seconds out of the samples. Nothing shows
// when they end, and no result depends on it.
const warmUp = 5 * time.Second

const memberDir = "/var/lib/etcd/member"

// leave runs with no flags to go by: like kubeadm, it reads the host's files and
// asks the API server.
func leave(t *testing.T, m *rig.Machine) *exec.Cmd { return m.Command(st.Quorate(t), "leave", "--yes") }

func reset(t *testing.T, m *rig.Machine) *exec.Cmd {
	return m.Command(st.Tool(t, "kubeadm"), "reset", "phase", "remove-etcd-member")
}

func startRig(t *testing.T, machines int) *rig.Rig {
	t.Helper()
	r := rig.Start(t, rig.Options{Machines: sandbox.Machines(machines), Etcd: *etcd})
	r.Machine("cp-1").Lead()
	return r
}

// compareLeaves takes cp-3 out of three again and again, as a follower of an idle
// cluster and as the leader of a busy one.
func compareLeaves(t *testing.T) []*row {
	r := startRig(t, 3)
	leaver := r.Machine("cp-3")
	settled := time.After(sandbox.Settling)
	depart := func(leader string, action func()) {
		r.Machine(leader).Lead()
		<-settled
		if got := r.Leader().Name; got != leader {
			t.Fatalf("%s leads, want %s", got, leader)
		}
		action()
		r.WantVoters("cp-1", "cp-2")
		rejoin(t, r, leaver)
		settled = time.After(sandbox.Settling)
	}
	follow := func(cmd *exec.Cmd, times *samples) func() {
		return func() { depart("cp-1", func() { times.add(timed(t, cmd, 0)) }) }
	}
	lead := func(cmd *exec.Cmd, gaps, failures *samples) func() {
		return func() {
			depart("cp-3", func() {
				gap, failed := load.During(t, func() { timed(t, cmd, 0) }, r.Machine("cp-1").Etcd(), r.Machine("cp-2").Etcd())
				gaps.add(milliseconds(gap))
				failures.add(float64(failed))
			})
		}
	}

	follower := &row{work: "leave, follower", rival: "kubeadm", target: fraction(4)}
	gap := &row{work: "leave, leader: longest write gap", rival: "kubeadm", target: fraction(10)}
	failed := &row{work: "leave, leader: failed writes", rival: "kubeadm", unit: inWrites}
	for run := range *leaveRuns {
		interleave(run, follow(leave(t, leaver), &follower.ours), follow(reset(t, leaver), &follower.theirs))
		interleave(run, lead(leave(t, leaver), &gap.ours, &failed.ours), lead(reset(t, leaver), &gap.theirs, &failed.theirs))
	}
	return []*row{gap, failed, follower}
}

// rejoin makes a voter again of a founder that has left, far sooner than a new
// control plane could be built.
func rejoin(t *testing.T, r *rig.Rig, m *rig.Machine) {
	t.Helper()
	m.Kill("etcd")
	st.Check(t, os.RemoveAll(m.Path(memberDir)))
	// etcd takes the last of a repeated flag, so this edit may be repeated too.
	m.EditFile(rig.EtcdManifest, "    - --name=", "    - --initial-cluster-state=existing\n    - --name=")

	ctx, client := st.Context(t), r.Machine("cp-1").Etcd()
	var id uint64
	st.Eventually(t, "etcd to admit "+m.Name, func() error {
		added, err := client.MemberAddAsLearner(ctx, []string{m.PeerURL()})
		if err == nil {
			id = added.Member.ID
		}
		return err
	})
	r.Machine("cp-2").WaitEtcd() // The newcomer compares its list with any peer's.
	m.StartEtcd()
	st.Eventually(t, "etcd to promote "+m.Name, func() error {
		if _, err := client.MemberPromote(ctx, id); !errors.Is(err, rpctypes.ErrMemberNotLearner) {
			return err
		}
		return nil
	})
	m.WaitEtcd()
}

// compareLastMember needs only one control plane, since neither side removes the
// member. kubeadm empties /var/lib/etcd, so the data is moved out of its way.
func compareLastMember(t *testing.T) []*row {
	r := startRig(t, 1)
	m := r.Machine("cp-1")
	m.Kill("etcd")
	st.Check(t, os.Rename(m.Path(memberDir), filepath.Join(r.Dir, "member")))
	m.EditFile(rig.EtcdManifest, "--data-dir=/var/lib/etcd", "--data-dir="+r.Dir)
	m.StartEtcd()
	m.WaitEtcd()
	r.Kubectl(t, "get", "nodes").Want(t, 0)
	time.Sleep(warmUp)

	last := &row{work: "leave, last member", rival: "kubeadm", target: fraction(3)}
	for run := range 3 * *leaveRuns {
		interleave(run,
			func() { last.ours.add(timed(t, leave(t, m), 0, "only member")) },
			func() { last.theirs.add(timed(t, reset(t, m), 0)) })
		r.WantVoters("cp-1")
	}
	return []*row{last}
}

// compareRefusals has a healthy member of three try to leave while another is
// gone. It calls asleep once only kubeadm's one long run is left.
func compareRefusals(t *testing.T, asleep func()) []*row {
	r := startRig(t, 3)
	// A peer that closes its connections is one that etcd knows to be gone, or it
	// might let kubeadm cost it quorum. A host that then drops every packet is the
	// slowest kind for quorate to be sure of.
	r.Machine("cp-3").KillEtcd()
	r.Machine("cp-3").Vanish()

	leaver := r.Machine("cp-2")
	refusal := &row{work: "leave, refused as unsafe", rival: "kubeadm", target: fraction(40)}
	for range *leaveRuns {
		refusal.ours.add(timed(t, leave(t, leaver), 3, "without quorum"))
	}
	asleep()
	refusal.theirs.add(timed(t, reset(t, leaver), 0))
	r.WantVoters("cp-1", "cp-2", "cp-3")
	return []*row{refusal}
}
