package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
	"github.com/quorate-etcd/quorate/internal/shell"
)

const reservations = "/quorate/reservations/"

// reservationKeys asks etcd itself.
func (p plane) reservationKeys(c *sandbox.Cluster) (keys []string) {
	p.t.Helper()
	reply, err := p.client(c).Get(p.ctx(), reservations, clientv3.WithPrefix())
	p.must(err)
	for _, kv := range reply.Kvs {
		keys = append(keys, string(kv.Key[len(reservations):]))
	}
	return keys
}

func TestOneOfARaceGetsTheLastSpareMember(t *testing.T) {
	p := lax(t, sandbox.Options{Clusters: twoClusters})
	names := []string{"cp-1", "cp-2", "cp-3"}
	file, verify := p.inventory(names...), p.write()
	var runs []*st.Program
	for _, name := range names {
		runs = append(runs, st.Spawn(t, st.Command(t, "reserve", name, "--holder", "for "+name, "-f", file)))
	}
	var winners []string
	for i, run := range runs {
		if result := run.Wait(); result.Code == 0 {
			winners = append(winners, names[i])
		} else {
			result.Want(t, 3, "is reserved by for cp-", "quorate release cp-")
		}
	}
	want(t, "winners", len(winners), 1)
	winner, other := winners[0], names[(slices.Index(names, winners[0])+1)%3]

	for _, c := range st.RunJSON(t, 0, "status", "-f", file).Clusters {
		want(t, "tally", c.ReportedTally, st.ReportedTally{Voters: 3, HealthyVoters: 3})
		want(t, "holder", c.Reservations[0].Holder, "for "+winner)
		if left := time.Until(c.Reservations[0].Until); left < 50*time.Minute || left > 61*time.Minute {
			t.Errorf("the reservation has %s left", left)
		}
	}
	for _, command := range [][]string{{"check", "stop", other}, {"remove", other, "--yes"}, {"restart", other, "--yes"}} {
		st.RunJSON(t, 3, append(command, "-f", file)...).Finding(t, "would-lose-quorum")
	}

	// A waiter goes on only once the machine is back in both clusters.
	waiter := st.Spawn(t, st.Command(t, "reserve", other, "--wait", "-f", file))
	waiter.WaitForStderr("is reserved by for " + winner)
	p.must(p.Clusters[0].Member(winner).Restart(p.ctx()))
	wantText(t, st.RunJSON(t, 3, "check", "stop", other, "-f", file).Error, "would leave events without quorum")
	p.must(p.Clusters[1].Member(winner).Restart(p.ctx()))
	waiter.Wait().Want(t, 0, other+" is reserved by")
	verify()
}

func TestReservationEnds(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	run := func(code int, args ...string) st.Result { return st.Run(t, p.direct(args...)...).Want(t, code) }

	t.Log("by release alone, if that was asked for, and each holder's by itself")
	run(0, "reserve", "cp-2", "--until-released", "--holder", "a/b \x1b[31m").Want(t, 0, "quorate release cp-2")
	run(0, "reserve", "cp-2", "--until-released", "--holder", "second")
	p.must(p.member("cp-2").Restart(p.ctx()))
	if shown := run(0, "status").Want(t, 0, "healthy (reserved)", "1 of them reserved", "by a/b", "by second").Stdout; slices.Contains([]byte(shown), 0x1b) {
		t.Errorf("a holder's name controls the terminal: %q", shown)
	}
	run(0, "release", "cp-2", "--dry-run").Want(t, 0, "Would release")
	run(0, "release", "cp-2", "--holder", "second")
	run(5, "reserve", "cp-3", "--wait", "--timeout=1s")
	run(0, "release", "cp-2")
	run(0, "release", "cp-2").Want(t, 0, "cp-2 is not reserved")
	run(0, "history").Want(t, 0, "reserve", "release")

	t.Log("never for a record of a later version")
	_, err := p.client(p.Main()).Put(p.ctx(), reservations+"cp-3/future", `{"version": 2, "wasDown": true}`)
	p.must(err)
	run(3, "check", "stop", "cp-2").Want(t, 3, "does not understand")
	run(0, "release", "cp-3")

	t.Log("in time")
	run(0, "reserve", "cp-2", "--for", "1s")
	st.Eventually(t, "the reservation to expire", func() error {
		if keys := p.reservationKeys(p.Main()); len(keys) > 0 {
			return fmt.Errorf("etcd has %q", keys)
		}
		return nil
	})
	run(0, "check", "stop", "cp-3")

	t.Log("and nothing else makes one")
	run(0, "reserve", "cp-2", "--dry-run")
	run(1, "reserve", "cp-9", "--wait")
	run(1, "reserve", "cp-2", "cp-3")
	run(1, "reserve", "cp-2", "--for", "0")
	run(1, "reserve", "cp-2", "--holder", "")
	run(1, "release", "cp-9")
	want(t, "reservations", p.reservationKeys(p.Main()), nil)

	t.Log("A full cluster takes none, but lets one go.")
	run(0, "reserve", "cp-2")
	_, err = pb.NewMaintenanceClient(p.member("cp-1").Client().ActiveConnection()).
		Alarm(p.ctx(), &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_NOSPACE, MemberID: uint64(p.member("cp-1").ID())})
	p.must(err)
	run(3, "reserve", "cp-2").Want(t, 3, "NOSPACE", "quorate defrag")
	run(0, "release", "cp-2")
	want(t, "reservations", p.reservationKeys(p.Main()), nil)
}

func TestRebootsPage(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	sh := st.NewShell(t)
	page := manual.Open(t, map[string]string{"/var/run/reboot-required": sh.Dir})
	flags := shell.Command("", p.Main().ConnectionFlags(), "")
	for _, command := range page.Commands(manual.RebootsReserve) {
		sh.Run(command+" "+flags).Want(t, 0, "cp-2", "reserved by")
	}

	rebooted := filepath.Join(sh.Dir, "rebooted")
	sh.StandIn("hostname", "echo cp-1")
	sh.StandIn("systemctl", `echo "$@" >`+shell.Quote(rebooted))
	sh.StandIn("reboot-when-safe", shell.Quote(filepath.Join(st.Root(t), "examples/reboot/reboot-when-safe"))+` "$@" `+flags)
	daemon := page.Commands(manual.RebootsDaemon)[0]
	st.Run(t, p.direct("reserve", "cp-3")...).Want(t, 0)
	sh.Run(daemon+" --timeout 1s").Want(t, 5)
	if _, err := os.Stat(rebooted); err == nil {
		t.Fatal("it rebooted while another machine was reserved")
	}
	st.Run(t, p.direct("release", "cp-3")...).Want(t, 0)
	sh.Run(daemon).Want(t, 0, "cp-1 is reserved")
	want(t, "systemctl", st.ReadFile(t, rebooted), "reboot\n")
	if leader, err := p.Main().Leader(p.ctx()); err != nil || leader.Machine.Name == "cp-1" {
		t.Errorf("%v leads: %v", leader, err)
	}
}
