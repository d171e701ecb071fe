package membership

import "fmt"

// Action is a kind of step.
type Action string

// Start and Stop are carried out on a machine, the others by etcd.
const (
	Remove     Action = "remove"
	AddLearner Action = "add-learner"
	Start      Action = "start"
	Promote    Action = "promote"
	MoveLeader Action = "move-leader"
	Stop       Action = "stop"
)

// Step is one change to one cluster.
type Step struct {
	Action  Action
	Cluster string
	// Member is the member acted on; for MoveLeader, the new leader. It is zero
	// for one that has yet to be added, and for Stop.
	Member MemberID
	// Name is that member's name, or what stands in for it.
	Name string
	// Machine is nil if the member has none.
	Machine *Machine
	Reason  string
	// After counts the voters once the step is taken.
	After Tally
	// FragileZones are those whose loss would then cost quorum.
	FragileZones []string
	// Unchecked lists what could not be checked from where quorate runs.
	Unchecked []string

	// PeerURL is the newcomer's, for AddLearner.
	PeerURL string
	// Settings are what etcd must start with, for Start once the member exists.
	Settings *Settings

	// The rest is meaningful only for a plan's first step.

	// Awaits, if set, is what must happen before the step can be taken.
	Awaits string
	// Yields is set if that is up to another actor, who may need the lock.
	Yields bool
	// Via lists the members to send the step through, the most likely to admit
	// it first.
	Via []MemberID
}

// String is a clause such as "remove cp-3 from main".
func (s Step) String() string {
	switch s.Action {
	case Remove:
		return fmt.Sprintf("remove %s from %s", s.Name, s.Cluster)
	case AddLearner:
		return fmt.Sprintf("add %s to %s as a learner", s.Name, s.Cluster)
	case MoveLeader:
		return fmt.Sprintf("move the leadership of %s to %s", s.Cluster, s.Name)
	case Start, Promote, Stop:
	}
	return fmt.Sprintf("%s %s in %s", s.Action, s.Name, s.Cluster)
}

// Same reports whether two steps, perhaps of different plans, are one change.
func (s Step) Same(other Step) bool {
	if s.Action != other.Action || s.Cluster != other.Cluster {
		return false
	}
	if s.Action == AddLearner || s.Member == 0 || other.Member == 0 {
		return s.Name == other.Name
	}
	return s.Member == other.Member
}

// Shows reports whether the view proves that the step has taken effect. A Stop
// leaves no trace, so it never shows.
func (v *View) Shows(step Step) bool {
	c := v.Cluster(step.Cluster)
	if c == nil || c.Standing != HasQuorum {
		return false
	}
	m := c.Member(step.Member)
	switch step.Action {
	case Remove:
		return m == nil
	case AddLearner:
		return c.memberAt(step.PeerURL) != nil
	case Start:
		return m != nil && !m.Silent
	case Promote:
		return m != nil && !m.Learner
	case MoveLeader:
		return m != nil && m.leads()
	case Stop:
	}
	return false
}
