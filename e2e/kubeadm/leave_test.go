//go:build e2e

package kubeadm_test

import (
	"os"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func kubeadmPage(t *testing.T) manual.Reader {
	return manual.Open(t, nil)
}

func TestLeaveFollowerLeaderAndLastMember(t *testing.T) {
	r := rig.Start(t, rig.Options{})
	first, follower, last := r.Machine("cp-1"), r.Machine("cp-2"), r.Machine("cp-3")
	first.Lead()

	follower.Quorate("status").Want(t, 0, "Detected kubeadm host cp-2", rig.EtcdManifest)
	rig.WantStatus(t, follower.Quorate, "cp-1 healthy on cp-1 in a", "cp-2 healthy on cp-2 in b", "cp-3 healthy on cp-3 in c")

	writer := sandbox.StartWriter(t.Context(), last.Etcd(), sandbox.WriterOptions{})
	page := kubeadmPage(t)
	first.Shell().Run(page.Commands(manual.KubeadmReboot)[0]).Want(t, 0)
	retire := page.Commands(manual.KubeadmRetire)
	follower.Shell().Run(retire[0]).Want(t, 0, "kubeadm reset")
	r.WantVoters("cp-1", "cp-3")
	if _, err := os.Stat(follower.Path(rig.EtcdManifest)); err == nil {
		t.Error("kubeadm did not reset the host")
	}
	r.Shell(t).Run(retire[1]).Want(t, 0)
	r.Kubectl(t, "get", "nodes", "--output=name").Want(t, 0, "node/cp-1\nnode/cp-3\n")

	// The only API server is on this machine, and dies with its member.
	first.Lead()
	first.Quorate("leave", "--yes", "-o", "json").Want(t, 0, `"move-leader"`)
	r.WantVoters("cp-3")

	last.Quorate("leave", "--yes").Want(t, 0, "only member")
	r.WantVoters("cp-3")
	sandboxtest.Check(t, writer.WaitForWrites(sandboxtest.Context(t), 1))
	sandboxtest.Check(t, writer.Verify(sandboxtest.Context(t)))
}

func TestRefusalThenRepairThenJoin(t *testing.T) {
	r := rig.Start(t, rig.Options{})
	first, second, dead := r.Machine("cp-1"), r.Machine("cp-2"), r.Machine("cp-3")
	first.Lead()
	dead.Vanish()

	refusal := second.Quorate("leave", "--yes").Want(t, 3, "cp-3 is down", "quorate remove cp-3")
	t.Logf("refused in %s", refusal.Elapsed.Round(10*time.Millisecond))
	second.Quorate("check", "stop", "cp-2").Want(t, 3)
	r.WantVoters("cp-1", "cp-2", "cp-3")
	if _, err := os.Stat(second.Path("/var/lib/etcd/member/wal")); err != nil {
		t.Errorf("the data did not survive a refusal: %v", err)
	}

	// While its Node exists, the machine may only be rebooting.
	first.Quorate("apply", "--yes").Want(t, 0)
	r.WantVoters("cp-1", "cp-2", "cp-3")
	dead.DeleteNode()
	repair := kubeadmPage(t).Commands(manual.KubeadmJoinFails)
	first.Shell().Run(repair[0]).Want(t, 2, "orphan-member")
	first.Shell().Run(repair[1]).Want(t, 0)
	r.WantVoters("cp-1", "cp-2")

	manual.LeaveOut(t, repair[2], "kubeadm join", "it is abridged; the rig runs its etcd phase")
	newcomer := r.AddMachine("cp-4", "c")
	newcomer.Join().Want(t, 0)
	rig.WantStatus(t, newcomer.Quorate, "cp-1 healthy on cp-1 in a", "cp-2 healthy on cp-2 in b", "cp-4 healthy on cp-4 in c")

	// An orphan need not be named.
	newcomer.Vanish()
	newcomer.DeleteNode()
	first.Quorate("apply", "--yes").Want(t, 0)
	r.WantVoters("cp-1", "cp-2")
}

func TestLeaveAnnotationOnTheHostThatServesTheAPI(t *testing.T) {
	r := rig.Start(t, rig.Options{})
	first := r.Machine("cp-1")
	r.Machine("cp-2").StartAPIServer()
	r.Kubectl(t, "annotate", "node", "cp-1", "quorate/leave=true").Want(t, 0)

	// The load balancer goes on sending admin.conf to this machine's API server,
	// so the run can be seen through only by way of cp-2's.
	first.Quorate("apply", "--yes").Want(t, 0)
	r.WantVoters("cp-2", "cp-3")
}

func TestWithoutAPIServer(t *testing.T) {
	r := rig.Start(t, rig.Options{Machines: sandbox.Machines(4), NoAPIServer: true})
	host := r.Machine("cp-1")
	host.Lead()
	r.Machine("cp-4").Kill("etcd")

	host.Quorate("status").Want(t, 2, "Nodes could not be listed")
	rig.WantStatus(t, host.Quorate, "cp-1 healthy", "cp-2 healthy", "cp-3 healthy", "cp-4 down")
	host.Quorate("apply", "--yes").Want(t, 1).WantStderr(t, "Nodes could not be listed")
	host.Quorate("check", "stop", "cp-2").Want(t, 3, "Nodes could not be listed")
	// From the host whose own member is down.
	r.Machine("cp-4").Quorate("remove", "cp-4", "--yes").Want(t, 0, "Nodes could not be listed")
	host.Quorate("check", "stop", "cp-2").Want(t, 0)
	sandboxtest.Run(t, "status", "--root", host.Root).Want(t, 2, "Detected kubeadm host cp-1")
	host.Quorate("leave", "--yes").Want(t, 0, "Nodes could not be listed")
	r.WantVoters("cp-2", "cp-3")
}
