package quorate

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/deletion"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// State is a control plane as one call of [ControlPlane.Observe] found it. Its methods
// do no I/O, are safe for concurrent use, and take no notice of changes to its fields.
type State struct {
	// Time is when the members were probed.
	Time time.Time
	// Clusters are in the order of [Config.Clusters].
	Clusters []ClusterState
	// Findings are all that an operator should know, the most severe first.
	Findings []Finding

	owner *ControlPlane
	view  *membership.View
}

// ClusterState is one etcd cluster.
type ClusterState struct {
	Name string
	ID   ID
	// HasQuorum is set if it served a linearizable read. If not, Members may be stale or empty.
	HasQuorum bool
	// FaultTolerance is how many more voters can fail before quorum is lost. One
	// that is reserved counts as failed.
	FaultTolerance int
	// Members are ordered by name.
	Members []Member
}

// Member is one member of an etcd cluster.
type Member struct {
	ID ID
	// Name is empty until it has started.
	Name string
	// Machine is the name of its entry in [Config.Machines], if it clearly has one.
	Machine              string
	PeerURLs, ClientURLs []string
	Learner, Leader      bool
	Health               Health
	// Detail says why it is not healthy.
	Detail string
}

// ID is that of a member or a cluster. Zero is none.
type ID uint64

// String returns the ID in hex, as etcdctl shows it, or nothing for zero.
func (id ID) String() string { return membership.MemberID(id).String() }

// Health is what was proved of a member. Only a Healthy voter counts towards quorum,
// and a member that is not Healthy need not be dead.
type Health string

const (
	// Healthy voters served a linearizable read. Healthy learners know a leader.
	Healthy Health = "healthy"
	// Down members gave no sign of life, on any port or to the leader.
	Down Health = "down"
	// Unstarted members were added, and have not yet announced themselves.
	Unstarted Health = "unstarted"
	// Isolated members answer, but cannot serve.
	Isolated Health = "isolated"
	// Corrupt members are named by a CORRUPT alarm.
	Corrupt Health = "corrupt"
	// Foreign members have an address at which somebody else answers.
	Foreign Health = "foreign"
	// Unverified members could be neither reached nor shown to be dead.
	Unverified Health = "unverified"
)

// Finding is something about a control plane that its operator should know.
type Finding struct {
	Code     Code
	Severity Severity
	// Cluster, Member and Machine are set where it is about one.
	Cluster string
	Member  ID
	Machine string
	// Message and Remedy are as in a [Refusal].
	Message, Remedy string
}

// Severity says how soon a finding needs somebody.
type Severity string

const (
	// Info needs nobody.
	Info Severity = "info"
	// Warning is a risk, or work left undone.
	Warning Severity = "warning"
	// Critical is an outage, or one failure away from one.
	Critical Severity = "critical"
)

// CheckStop returns nil if every cluster keeps quorum while these machines are down
// together, and they could come back. Otherwise it returns a [*Refusal]. Names are as
// for [Remove].
//
// The answer is for [State.Time], so observe just before asking. It is only advice: it is
// no while somebody holds the lock, but two callers can both get a yes.
func (s *State) CheckStop(machines ...string) error {
	verdict, err := s.stop(machines)
	if err != nil {
		return err
	}
	return refusalError(s.view, verdict.Refusals)
}

// Unchecked lists what a yes from [State.CheckStop] for these machines could not take
// into account, such as peer ports behind a firewall. Show it beside the yes.
func (s *State) Unchecked(machines ...string) []string {
	verdict, _ := s.stop(machines) // CheckStop reports it
	return seq.Map(verdict.Unchecked, inGoTerms)
}

func (s *State) stop(machines []string) (advice.Verdict, error) {
	if err := cmp.Or(s.check(), checkTargets("CheckStop", machines)); err != nil {
		return advice.Verdict{}, err
	}
	outage := planner.Outage{Machines: machines, MinTolerance: s.owner.policy.MinTolerance, Advisory: true}
	return advice.ExplainStop(s.view, outage.Check(s.view)), nil
}

// CheckDestroy returns nil if none of these machines holds a member, so that they may be
// deleted. Otherwise it returns a [*Refusal], with the code "still-member" if one does.
//
// List the machines in [Config.Machines]. A name that is not there may be a typo, and is
// refused unless every member is known to be on another machine.
func (s *State) CheckDestroy(machines ...string) error {
	if err := cmp.Or(s.check(), checkTargets("CheckDestroy", machines)); err != nil {
		return err
	}
	return refusalError(s.view, advice.ExplainAll(s.view, deletion.Check(s.view, machines).Refusals))
}

func (s *State) check() error {
	if s == nil || s.view == nil {
		return errors.New("the State was not made by Observe")
	}
	return nil
}

// checkTargets keeps a variable that was never set from becoming a yes.
func checkTargets(function string, names []string) error {
	switch {
	case len(names) == 0:
		return errors.New(function + " needs at least one name")
	case slices.ContainsFunc(names, func(name string) bool { return strings.TrimSpace(name) == "" }):
		return errors.New(function + " was given an empty name")
	}
	return nil
}

// anyQuestion asks for the evidence that any method of a State may need, since those
// cannot go back to etcd: every member might be stopped or removed.
func (cp *ControlPlane) anyQuestion(view *membership.View) membership.Concern {
	converge := planner.Request{Policy: cp.policy}
	concern := converge.Concern(view)
	concern.Losing = seq.Map(view.Members(func(*membership.MemberState) bool { return true }), (*membership.MemberState).Ref)
	concern.Lock, concern.Quotas = true, true
	return concern
}

// unproved refuses for each cluster whose member list is not linearizable.
func (s *State) unproved() error {
	refusals := seq.Filter(seq.Map(s.view.Clusters, planner.Unproved), func(r *planner.Refusal) bool { return r != nil })
	return refusalError(s.view, advice.ExplainAll(s.view, refusals))
}

func newState(owner *ControlPlane, view *membership.View) *State {
	return &State{Time: view.At, Clusters: seq.Map(view.Clusters, newClusterState), Findings: newFindings(view, advice.Findings(view)), owner: owner, view: view}
}

func newClusterState(c *membership.Cluster) ClusterState {
	return ClusterState{
		Name: c.Spec.Name, ID: ID(c.ID), HasQuorum: c.QuorumState == membership.HasQuorum,
		FaultTolerance: c.Tally().Tolerance(), Members: seq.Map(c.Members, newMember),
	}
}

func newMember(m *membership.MemberState) Member {
	return Member{
		ID: ID(m.ID), Name: m.Name, Machine: machineName(m.Machine), PeerURLs: slices.Clone(m.PeerURLs), ClientURLs: slices.Clone(m.ClientURLs),
		Learner: m.Learner, Leader: m.Leads(), Health: Health(m.Health), Detail: inGoTerms(m.Detail),
	}
}

func machineName(m *membership.Machine) string {
	if m == nil {
		return ""
	}
	return m.Name
}

func newFindings(view *membership.View, findings []advice.Finding) []Finding {
	return seq.Map(findings, func(f advice.Finding) Finding {
		return Finding{
			Code: Code(f.Code), Severity: Severity(f.Severity), Cluster: f.Cluster, Member: ID(f.Member), Machine: f.Machine,
			Message: inGoTerms(f.Message), Remedy: remedy(view, f),
		}
	})
}
