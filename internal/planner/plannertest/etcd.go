// Package plannertest is a model of an etcd cluster, for the tests of the
// planner and the loop. It shares the planner's types and none of its logic: the
// admission rules are etcd's, and e2e/model compares them with real releases.
package plannertest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// Condition is what is truly the case with a member, whatever probes make of it.
type Condition string

const (
	// Up members work.
	Up Condition = "up"
	// Down members refuse connections.
	Down Condition = "down"
	// Frozen members accept connections and never reply. etcd takes them for alive.
	Frozen Condition = "frozen"
	// Isolated members serve clients but cannot reach their peers.
	Isolated Condition = "isolated"
	// Unstarted members were added and never ran.
	Unstarted Condition = "unstarted"
	// Starting members reply to peers but have not yet published their names.
	Starting Condition = "starting"
	// Restarted members came up without quorum, and reply on the peer port only.
	Restarted Condition = "restarted"
	// BadTLS members work, but no handshake with their client port does.
	BadTLS Condition = "bad-tls"
	// Walled members work, but their client port is closed to quorate.
	Walled Condition = "walled"
	// Hidden members work, but both of their ports drop quorate's packets.
	Hidden Condition = "hidden"
	// Slow members work, but their replies reach quorate too late.
	Slow Condition = "slow"
	// Unresolved members work, but their host name gives quorate no address.
	Unresolved Condition = "unresolved"
	// Reborn members lost their data and started afresh as a cluster of one.
	Reborn Condition = "reborn"
)

// Firewall is what happens to quorate's packets to a peer port.
type Firewall string

// The zero Firewall lets them through.
const (
	Dropped  Firewall = "drops"
	Rejected Firewall = "rejects"
	// Delayed ones are answered too late for the probes, but not for an inquiry.
	Delayed Firewall = "delays"
)

// Member is a member of the model.
type Member struct {
	// Member is its entry in the list once it has started.
	membership.Member
	Condition Condition
	// Lag is how many committed entries it has not received.
	Lag uint64
	// Leaderless is set for a learner that has heard from no leader since it started.
	Leaderless bool
	// AlsoAt are client URLs that reach it though it does not advertise them.
	AlsoAt                       []string
	Certificate, PeerCertificate membership.Certificate
	// Deaf is set if it does not listen at its peer URL. It still dials the others.
	Deaf     bool
	PeerPort Firewall
	// Cut are the members with which it has no link.
	Cut []membership.MemberID
	// Missing is how many revisions its data lacks, though it follows the log.
	Missing int64
	// Founder is set if it created the cluster, and so is [Reborn] under the same IDs.
	Founder bool
	// Wiped is set if its disk is lost. Runs counts its starts.
	Wiped bool
	Runs  int
	// Live, History and Unused are the bytes of its database: current values, old
	// revisions, and free pages. See [Member.size].
	Live, History, Unused int64
	// ListensAt is a peer URL at which it listens though that is not listed, and Misnamed
	// is set if its certificate is not for that one.
	ListensAt string
	Misnamed  bool
}

// size is that of the member's database file.
func (m Member) size() int64 { return cmp.Or(m.Live, 20e6) + m.History + m.Unused }

// Working reports whether the member takes part in raft.
func (m Member) Working() bool {
	return slices.Contains([]Condition{Up, BadTLS, Walled, Hidden, Slow, Unresolved}, m.Condition)
}

func (m Member) started() bool   { return m.Condition != Unstarted && m.Condition != Starting }
func (m Member) connected() bool { return m.Working() || m.Condition == Frozen }

// Etcd is one cluster.
type Etcd struct {
	ID      membership.ClusterID
	Version string
	// StrictAdd selects the older rule, by which an addition needs every voter.
	StrictAdd bool
	Members   []Member
	// Leader leads while it works and there is quorum. See [Etcd.Elect].
	Leader membership.MemberID
	// Committed is the index of the last committed entry.
	Committed uint64
	Alarms    []membership.Alarm
	// Quota is every member's, or zero if they do not tell it.
	Quota int64
	// NoMetrics and NoReads are set if quorate cannot read the metrics, or any key.
	NoMetrics, NoReads bool
	LockHolder         string
	// Forbidden is set if quorate may not read the Reservations.
	Reservations []membership.Reservation
	Forbidden    bool
	// Hosts are by machine. See [Etcd.Furnish].
	Hosts map[string]Host
}

// Linked reports whether two members can exchange messages.
func (e *Etcd) Linked(a, b membership.MemberID) bool {
	x, y := e.Member(a), e.Member(b)
	return a == b || !slices.Contains(x.Cut, b) && !slices.Contains(y.Cut, a) && (!x.Deaf || !y.Deaf)
}

// Clone returns a cluster that can be changed without changing e.
func (e *Etcd) Clone() *Etcd {
	clone := *e
	clone.Members, clone.Hosts = slices.Clone(e.Members), maps.Clone(e.Hosts)
	return &clone
}

// Member returns the member of that ID, or nil.
func (e *Etcd) Member(id membership.MemberID) *Member {
	for i := range e.Members {
		if e.Members[i].ID == id {
			return &e.Members[i]
		}
	}
	return nil
}

// Voters counts the voters that satisfy ok, or all of them if it is nil.
func (e *Etcd) Voters(ok func(Member) bool) int {
	n := 0
	for _, m := range e.Members {
		if !m.Learner && (ok == nil || ok(m)) {
			n++
		}
	}
	return n
}

// HasQuorum reports whether the cluster can commit.
func (e *Etcd) HasQuorum() bool { return majority(e.Voters(Member.Working), e.Voters(nil)) }

func majority(some, all int) bool { return some > all-some }

// Elect makes the first working voter the leader, unless the leader works.
func (e *Etcd) Elect() {
	if m := e.Member(e.Leader); m != nil && m.Working() {
		return
	}
	if i := slices.IndexFunc(e.Members, func(m Member) bool { return !m.Learner && m.Working() }); i >= 0 {
		e.Leader = e.Members[i].ID
	}
}

// Commit appends an entry, which the members that do not work miss.
func (e *Etcd) Commit() {
	e.Committed++
	for i := range e.Members {
		if !e.Members[i].Working() {
			e.Members[i].Lag++
		}
	}
}

// Reserve stores a reservation of a machine, whose member's ID may be zero.
func (e *Etcd) Reserve(machine string, member membership.MemberID) *membership.Reservation {
	e.Reservations = append(slices.Clip(e.Reservations), membership.Reservation{
		Key: machine + "/ops", Cluster: e.ID, Machine: machine, Member: member, Holder: "ops", Until: Epoch.Add(time.Hour),
	})
	return &e.Reservations[len(e.Reservations)-1]
}

// ErrTooFewStarted is etcd's refusal to go on with too few started members.
var ErrTooFewStarted = errors.New("not enough started members")

// Admit returns the error, in membership's classes, with which a working member
// whose connections have all settled would turn a step down.
func (e *Etcd) Admit(step planner.Step, via membership.MemberID) error {
	voters, connected, started := e.Voters(nil), e.Voters(Member.connected), e.Voters(Member.started)
	target := e.Member(step.Member)
	transient := func(why string) error { return fmt.Errorf("%w: %s", planner.ErrTransient, why) }

	switch step.Action {
	case planner.AddLearner:
		switch {
		case connected < voters && (e.StrictAdd || !majority(connected, voters+1)):
			return planner.ErrSettling
		case slices.ContainsFunc(e.Members, func(m Member) bool { return slices.Contains(m.PeerURLs, step.PeerURL) }):
			return transient("peer URLs already exist")
		case len(e.Members) > voters:
			return transient("too many learners")
		}
	case planner.Remove:
		switch {
		case target == nil:
			return planner.ErrNotFound
		case target.Learner:
		case target.started() && !majority(started-1, voters-1), !majority(started, voters-1):
			return ErrTooFewStarted
		case target.connected() && !majority(connected-1, voters-1):
			return planner.ErrSettling
		}
	case planner.Promote:
		switch {
		case target == nil || !target.Learner:
			return transient("not a learner")
		case !target.started() || target.Lag*10 > e.Committed:
			return transient("not in sync with the leader")
		case !majority(started+1, voters+1):
			return ErrTooFewStarted
		}
	case planner.Defrag:
		if target == nil || target.Learner {
			return errors.New("not a voter")
		}
	case planner.ProveWrite:
		if len(e.Alarms) > 0 {
			return transient("database space exceeded")
		}
	case planner.MoveLeader:
		if via != e.Leader || target == nil || target.Learner {
			return transient("not the leader, or a bad transferee")
		}
	default:
	}
	return nil
}

// Apply carries a step out without asking whether it is admitted. Start stands
// for the machine, on which the learner comes up and catches up.
func (e *Etcd) Apply(spec membership.ClusterSpec, step planner.Step) {
	target := e.Member(step.Member)
	switch step.Action {
	case planner.Start, planner.Stop, planner.MoveAside, planner.Restart, planner.Await:
		if len(step.Hosts) > 0 || step.Action == planner.Restart {
			e.Act(step.Action, spec, step.Machine)
		} else if step.Action == planner.Start {
			target.Condition, target.Lag = Up, 0
		}
		return
	case planner.Disarm:
		e.Alarms = slices.DeleteFunc(slices.Clone(e.Alarms), func(a membership.Alarm) bool { return a == step.Alarm })
	case planner.Compact:
		// The others compact too, but only this one is known to have finished.
		target.History, target.Unused = 0, target.Unused+target.History
	case planner.Defrag:
		target.Unused = 0
		return
	case planner.ProveWrite:
		for _, m := range e.Members {
			if m.Working() && e.Quota > 0 && m.size() >= e.Quota {
				e.Alarms = append(slices.Clip(e.Alarms), membership.Alarm{Type: membership.NoSpace, Member: m.ID})
			}
		}
	case planner.UpdatePeer:
		target.PeerURLs, target.Deaf = []string{step.PeerURL}, target.ListensAt != step.PeerURL || target.Misnamed
	case planner.AddLearner:
		// As in etcd, no ID is given twice.
		id := membership.MemberID(e.Committed<<8 | uint64(len(e.Members)))
		e.Members = append(e.Members, Member{Condition: Unstarted, Member: membership.Member{
			ID: id, Name: step.Name, Learner: true, PeerURLs: []string{step.PeerURL}, ClientURLs: []string{spec.ClientURL(step.Machine)},
		}})
	case planner.Remove:
		e.Members = slices.DeleteFunc(e.Members, func(m Member) bool { return m.ID == step.Member })
		e.Elect()
	case planner.Promote:
		target.Learner = false
	case planner.MoveLeader:
		e.Leader = step.Member
	case planner.Reserved, planner.Released: // no plan has them
	}
	e.Commit()
}
