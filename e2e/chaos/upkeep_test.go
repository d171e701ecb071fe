//go:build e2e

package chaos

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// The commands of the upkeep rounds.
const (
	defrag command = "defrag --compact"
	rescue command = "defrag --compact under NOSPACE"
	mend   command = "apply with a wrong peer URL"
)

// upkeepSeeds have each of those commands once.
var upkeepSeeds = []uint64{7, 17, 21}

// TestUpkeep has a round for every fifth seed of [TestChaos], with the same faults.
func TestUpkeep(t *testing.T) {
	sideRounds(t, "upkeep", upkeepSeeds, newUpkeepScenario, (*round).playUpkeep)
}

func newUpkeepScenario(seed uint64) scenario {
	d := dice{rand.New(rand.NewPCG(seed, 1))}
	s := newThreeOrMore(d, seed, []command{defrag, rescue, mend}[seed%3])
	s.named = []string{pick(d, without(s.founders, s.leader)...)}
	s.chooseFailures(d)
	s.chooseFollowerLink(d)
	if s.command != mend { // That needs addresses, and a look at the peer ports.
		s.chooseBlindSpots(d)
	}
	s.chooseSuddenFaults(d)
	for i, f := range s.sudden {
		if f.kind == pauseAtPrint { // That waits for a removal.
			s.sudden[i].kind = pauseAnywhere
		}
	}
	return s
}

func (r *round) playUpkeep() {
	t, main := r.t, r.cp.Main()
	writer := main.StartWriter(t.Context(), sandbox.WriterOptions{Writers: 1, Interval: 200 * time.Millisecond})
	sandboxtest.Check(t, writer.WaitForWrites(sandboxtest.Context(t), 1))
	args, victim := []string{"defrag", "--compact", "--yes", "-o", "json"}, main.Member(r.named[0])
	var err error
	switch r.command {
	case rescue:
		_, err = pb.NewMaintenanceClient(victim.Client().ActiveConnection()).
			Alarm(sandboxtest.Context(t), &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_NOSPACE, MemberID: uint64(victim.ID())})
	case mend:
		args = r.applyArgs()
		_, err = victim.Client().MemberUpdate(sandboxtest.Context(t), uint64(victim.ID()), []string{strings.Replace(victim.PeerURL, victim.Machine.Address, "127.255.0.1", 1)})
	default:
	}
	sandboxtest.Check(t, err)

	r.strikeStanding()
	r.runUnderFaults(args)
	if r.command == mend {
		r.wantQuorumKept()
	} else {
		r.wantOnlySpareMembersDefragmented()
	}

	r.heal()
	for runs := 1; r.judge(r.spawn(append(args, patient...)).wait()).Outcome != "ok" || !r.listedRightly(victim); runs++ {
		if runs == 6 {
			r.fail("a missed target", "%d runs did not reach it, with every fault healed", runs)
		}
		r.awaitRejoin()
		time.Sleep(time.Duration(runs) * 2 * time.Second) // etcd is slow to call a link healed.
	}
	sandboxtest.Check(t, r.commit(sandboxtest.Patience))
	sandboxtest.WantVoters(t, r.cp, r.founders...)
	sandboxtest.Check(t, writer.Verify(sandboxtest.Context(t)))
	for _, m := range main.Seats() {
		if r.command != mend && len(defragmentations(t, m)) == 0 {
			r.fail("a missed target", "%s was never defragmented", m)
		}
	}
}

func (r *round) listedRightly(m *sandbox.Member) bool {
	members, err := m.Cluster.Members(sandboxtest.Context(r.t))
	sandboxtest.Check(r.t, err)
	return slices.ContainsFunc(members, func(listed *pb.Member) bool {
		return listed.ID == uint64(m.ID()) && (r.command != mend || slices.Equal(listed.PeerURLs, []string{m.PeerURL}))
	})
}

// defragmentations gives the times at which a member's log says that one began.
func defragmentations(t *testing.T, m *sandbox.Member) (times []time.Time) {
	for _, entry := range readLog(t, m) {
		if entry.Msg == "starting defragment" {
			times = append(times, entry.TS)
		}
	}
	return times
}

// wantOnlySpareMembersDefragmented insists that the rest had quorum without each, under
// the faults that quorate could have seen, and that it did not lead.
func (r *round) wantOnlySpareMembersDefragmented() {
	leaders := readTruth(r.t, r.cp.Main(), r.founders).leaders
	for _, m := range r.cp.Main().Seats() {
		for _, at := range defragmentations(r.t, m) {
			faults, fresh := []fault{{kind: kill, machine: m.Machine.Name}}, false
			for _, b := range r.blows {
				if b.at.Before(at) && (b.foreseeable || at.Sub(b.at) > b.pause+r.inFlight()) {
					faults = append(faults, b.fault)
				} else if b.at.Before(at) {
					fresh = true
				}
			}
			// The leader stays meanwhile, and etcd may not show a link that drops packets.
			if !viable(r.founders, slices.DeleteFunc(faults, func(f fault) bool { return f.is(cutLink, oneWay) })) {
				r.fail("a needed member defragmented", "%s, at %v", m, at)
			}
			if era := leaders.since(at)[0]; era.machines[0] == m.Machine.Name && !fresh && at.Sub(era.began) > time.Second {
				r.fail("the leader defragmented", "%s, at %v", m, at)
			}
			r.totals.add("members defragmented under faults", 1)
		}
	}
}
