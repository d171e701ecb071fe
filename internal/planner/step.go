package planner

import (
	"fmt"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Reason says why a step is in a plan.
type Reason int

// The reasons for a step. Zero is none.
const (
	Named Reason = iota + 1
	SelfLeaves
	MachineLeaves
	DeadOrphan
	Unlisted
	// LeaderGoes and LeaderStops are about the step's Subject.
	LeaderGoes
	LeaderStops
	NoMember
	// AfterLearner is for an addition that waits for the step's Subject.
	AfterLearner
	NotStarted
	OnceCaughtUp
	CaughtUp
	MachineEmpty
	Replaced
	CorruptGone
	NotAMember
	OldData
	// Follower to NoSpare say where a machine stands when its turn comes.
	Follower
	FormerLeader
	NotServing
	NoSpare
	UntilBack
	OldRevisions
	// LeaderPauses is about the step's Subject.
	LeaderPauses
	// UnusedSpace and NewAddress have the step's own member as their Subject.
	UnusedSpace
	NewAddress
	RoomAgain
	TakesWrites
	Cleared
)

// Wait is what must happen to a member before a step can be taken.
type Wait int

// What a step can wait for. Zero is nothing.
const (
	// ForPromotion and ForPlatformLearner are up to another actor, who may need the lock.
	ForPromotion Wait = iota + 1
	ForPlatformLearner
	ForManualStart
	ForProcess
	ForDatabase
	ForReply
	ForCatchUp
	ForLeader
	// ForQuorum is about no one member.
	ForQuorum
	ForOldProcess
	ForNewProcess
	ForHold
)

// Step is one change to one cluster.
type Step struct {
	Action  Action
	Cluster string
	// Member is the member acted on; for MoveLeader, the new leader. It is zero
	// for one that has yet to be added, and for Stop and MoveAside.
	Member membership.MemberID
	// Name is that member's name, or what stands in for it.
	Name string
	// Machine is nil if the member has none.
	Machine *membership.Machine
	Reason  Reason
	// Subject is the member that Reason is about, if that is another.
	Subject *membership.MemberState
	// After counts the voters once the step is taken.
	After membership.Tally
	// FragileZones are those whose loss would then cost quorum.
	FragileZones []string
	Unchecked    []Gap

	// PeerURL is the newcomer's, for AddLearner, and the new one, for UpdatePeer.
	PeerURL string
	// Revision is the oldest that a Compact keeps.
	Revision int64
	// Settings are what etcd must start with, for Start once the member exists.
	Settings *membership.Settings
	// Alarm is the one to Disarm.
	Alarm membership.Alarm
	// Resting are the members, one of each cluster, that a machine's turn takes out of
	// service. Downtime is set if quorum goes with them.
	Resting  []*membership.MemberState
	Downtime bool
	// Hosts is set if the machine itself takes the step, and not a hook.
	Hosts []HostWork
	// MovedTo is where the data is, once a MoveAside is done.
	MovedTo string

	// The rest is meaningful only for a plan's first step.

	// Awaits, if set, is what must happen to the member Awaited first.
	Awaits  Wait
	Awaited *membership.MemberState
	// Via lists the members to send the step through, the most likely to admit
	// it first.
	Via []membership.MemberID
}

// newStep describes an action on m that ends in the roster.
func newStep(r membership.Roster, action Action, m *membership.MemberState, reason Reason) Step {
	return Step{
		Action: action, Cluster: r.Cluster.Spec.Name, Member: m.ID, Name: m.Label(), Machine: m.Machine,
		Reason: reason, After: r.Tally(), FragileZones: r.FragileZones(),
	}
}

// String is the step's title, such as "remove cp-3 from main".
func (s Step) String() string {
	spec, err := s.Action.Spec()
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf(spec.title, s.Name, s.Cluster)
}

// Ref names the member acted on.
func (s Step) Ref() membership.MemberRef {
	return membership.MemberRef{Cluster: s.Cluster, ID: s.Member}
}

// Clusters names those that the step changes. A machine's turn can be that of several.
func (s Step) Clusters() []string {
	names := []string{s.Cluster}
	for _, m := range s.Resting {
		names = append(names, m.Ref().Cluster)
	}
	for _, work := range s.Hosts {
		names = append(names, work.Cluster)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Waits reports whether the step cannot be taken yet.
func (s Step) Waits() bool { return s.Awaits != 0 }

// Yields reports whether the step waits for another actor, who may need the lock.
func (s Step) Yields() bool { return s.Awaits == ForPromotion || s.Awaits == ForPlatformLearner }

// Same reports whether two steps, perhaps of different plans, are one change.
func (s Step) Same(other Step) bool {
	if s.Action != other.Action || s.Cluster != other.Cluster || s.Alarm != other.Alarm {
		return false
	}
	if s.Action == AddLearner || s.Member == 0 || other.Member == 0 {
		return s.Name == other.Name
	}
	return s.Member == other.Member
}

// DoneIn reports whether the view proves that the step has taken effect.
func (s Step) DoneIn(v *membership.View) bool {
	c, done := v.Cluster(s.Cluster), actions[s.Action].done
	if c == nil || done == nil || c.QuorumState != membership.HasQuorum {
		return false
	}
	return done(c, c.Member(s.Member), s)
}
