package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// View is a control plane as one round of probes found it.
type View struct {
	Inventory Inventory
	// At is when the round began.
	At time.Time
	// Clusters are in the inventory's order.
	Clusters []*Cluster
}

// Standing says what a round proved of a cluster as a whole.
type Standing string

const (
	// HasQuorum means that the member list came from a linearizable read.
	HasQuorum Standing = "quorum"
	// NoQuorum means that a member gave evidence that quorum is lost.
	NoQuorum Standing = "no-quorum"
	// WrongCluster means that only other clusters answered.
	WrongCluster Standing = "wrong-cluster"
	// Split means that several clusters answer under the same IDs (rule 19).
	Split Standing = "split"
	// Unknown means that nothing was proved.
	Unknown Standing = "unknown"
)

// Cluster is one etcd cluster of a [View].
type Cluster struct {
	Spec     ClusterSpec
	ID       ClusterID
	Standing Standing
	// Problem says why the standing is Unknown or Split.
	Problem string
	// Patience is set if the round caught an election or a change half way. For
	// that long, another look will probably see something else.
	Patience time.Duration
	// Members are ordered by name. Without quorum the list may be stale.
	Members []*MemberState
	// Leader is nil if there is none.
	Leader *MemberState
	Alarms []Alarm
	// Strangers are the other clusters that answered at this one's addresses.
	Strangers []Stranger

	view *View
	obs  Observation
	// committed is the highest commit index that any member gave.
	committed uint64
}

// MemberState is a member with all that is known of it.
type MemberState struct {
	Member
	Health Health
	// Detail says why the member is not healthy.
	Detail string
	// Silent is set if no port of the member gave a sign of life, and the leader
	// does not hear it either. Only then is it taken for dead (rules 5 and 14).
	Silent bool
	// URL is where the member answered under its own ID, if it did. Status and
	// Lag are known only then.
	URL    string
	Status Status
	// Lag is how many committed entries the member has yet to apply.
	Lag         uint64
	Certificate Certificate

	// Machine is nil if the member matches none, or if there is Doubt.
	Machine *Machine
	// Doubt says why the member's machine is unclear.
	Doubt string

	cluster  *Cluster
	suspects []*Machine // the machines that Doubt is about
	group    *group
	// peerOnly is set if it replied on its peer port, and on no other.
	peerOnly bool
	// awaitsWitness is set if its ports are silent and the leader has yet to be asked.
	awaitsWitness bool
	// unwitnessed says why the leader could not be asked about a Silent member.
	unwitnessed string
	// listener is what is at its peer URL.
	listener Listener
	// odd is set if its data is not the cluster's (rule 19).
	odd bool
	// planned is set for a voter that is one only in a plan.
	planned bool
}

// Assess draws the conclusions from one round of probes. A cluster that has no
// observation is of Unknown standing.
func Assess(inv Inventory, observations []Observation) *View {
	v := &View{Inventory: inv}
	for _, spec := range inv.Clusters {
		c := &Cluster{Spec: spec, view: v}
		for _, obs := range observations {
			if obs.Cluster == spec.Name {
				c.obs = obs
			}
		}
		if v.At.IsZero() || c.obs.At.Before(v.At) {
			v.At = c.obs.At
		}
		c.assess()
		c.match(v.Inventory.Machines)
		v.Clusters = append(v.Clusters, c)
	}
	v.rejectTwins()
	v.groupMembers()
	return v
}

// rejectTwins catches two cluster entries that reach one cluster, which would
// otherwise have every step sent to it twice.
func (v *View) rejectTwins() {
	for i, c := range v.Clusters {
		for _, earlier := range v.Clusters[:i] {
			if c.Standing == HasQuorum && c.ID == earlier.ID {
				c.Standing = Unknown
				c.Problem = "Its endpoints reach cluster " + c.ID.String() + ", as do those of " + earlier.Spec.Name
			}
		}
	}
}

// Cluster returns the cluster of that name, or nil.
func (v *View) Cluster(name string) *Cluster {
	return find(v.Clusters, func(c *Cluster) bool { return c.Spec.Name == name })
}

// Patience is the longest of the clusters'. See [Cluster.Patience].
func (v *View) Patience() time.Duration {
	var longest time.Duration
	for _, c := range v.Clusters {
		longest = max(longest, c.Patience)
	}
	return longest
}

// allHaveQuorum reports whether every member list is linearizable.
func (v *View) allHaveQuorum() bool {
	return !slices.ContainsFunc(v.Clusters, func(c *Cluster) bool { return c.Standing != HasQuorum })
}

// Member returns the member of that ID, or nil.
func (c *Cluster) Member(id MemberID) *MemberState {
	return find(c.Members, func(m *MemberState) bool { return m.ID == id })
}

// MemberOn returns the member that clearly is the machine's, or nil.
func (c *Cluster) MemberOn(machine *Machine) *MemberState {
	return find(c.Members, func(m *MemberState) bool { return m.Machine != nil && m.Machine.Name == machine.Name })
}

// maybeOn returns the members that are the machine's, or might be.
func (c *Cluster) maybeOn(machine *Machine) []*MemberState {
	return filter(c.Members, func(m *MemberState) bool {
		return m.Machine == machine || slices.Contains(m.suspects, machine)
	})
}

// Tally counts the cluster's voters.
func (c *Cluster) Tally() Tally { return c.roster().tally() }

// alarmed reports whether an alarm of that type is active.
func (c *Cluster) alarmed(t AlarmType) bool {
	return slices.ContainsFunc(c.Alarms, func(a Alarm) bool { return a.Type == t })
}

// Ref names the member across clusters.
func (m *MemberState) Ref() MemberRef { return MemberRef{m.cluster.Spec.Name, m.ID} }

// Label is what to call the member in a sentence.
func (m *MemberState) Label() string {
	switch {
	case m.Name != "":
		return m.Name
	case m.Machine != nil:
		return m.cluster.Spec.MemberName(m.Machine)
	}
	return m.ID.String()
}

// located is the label, with the address of a member that has only its ID to go by.
func (m *MemberState) located() string {
	if !m.anonymous() {
		return m.Label()
	}
	return fmt.Sprintf("%s (at %s)", m.ID, strings.Join(m.PeerURLs, ","))
}

// Zone is that of the member's machine, if both are known.
func (m *MemberState) Zone() string {
	if m.Machine == nil {
		return ""
	}
	return m.Machine.Zone
}

func (m *MemberState) healthy() bool      { return m.Health == Healthy }
func (m *MemberState) healthyVoter() bool { return m.healthy() && !m.Learner }
func (m *MemberState) leads() bool        { return m == m.cluster.Leader }
func (m *MemberState) unmatched() bool    { return m.Machine == nil && m.Doubt == "" }
func (m *MemberState) anonymous() bool    { return m.Name == "" && m.Machine == nil }
func (m *MemberState) leaving() bool      { return m.Machine != nil && m.Machine.State == Leaving }

// byLabel is the order of members wherever nothing else decides.
func byLabel(a, b *MemberState) int {
	return cmp.Or(cmp.Compare(a.Label(), b.Label()), cmp.Compare(a.ID, b.ID))
}

// memberAt returns the member with that peer URL, or nil.
func (c *Cluster) memberAt(peerURL string) *MemberState {
	return find(c.Members, func(m *MemberState) bool { return hasSocket(m.PeerURLs, peerURL) })
}
