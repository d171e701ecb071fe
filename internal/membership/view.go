package membership

import (
	"cmp"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// View is a control plane as one round of probes found it.
type View struct {
	Inventory Inventory
	// At is when the round began.
	At time.Time
	// Clusters are in the inventory's order.
	Clusters []*Cluster
}

// QuorumState says what a round proved of a cluster as a whole.
type QuorumState string

const (
	// HasQuorum means that the member list came from a linearizable read.
	HasQuorum QuorumState = "quorum"
	// NoQuorum means that a member gave evidence that quorum is lost.
	NoQuorum QuorumState = "no-quorum"
	// WrongCluster means that only other clusters answered.
	WrongCluster QuorumState = "wrong-cluster"
	// Split means that several clusters answer under the same IDs (rule 19).
	Split QuorumState = "split"
	// Unknown means that nothing was proved.
	Unknown QuorumState = "unknown"
)

// Cluster is one etcd cluster of a [View].
type Cluster struct {
	Spec        ClusterSpec
	ID          ClusterID
	QuorumState QuorumState
	// Problem says why the state is Unknown or Split.
	Problem string
	// Patience is set if the round caught an election or a change half way. For
	// that long, another look will probably see something else.
	Patience time.Duration
	// Members are ordered by name. Without quorum the list may be stale.
	Members []*MemberState
	// Leader is nil if there is none.
	Leader *MemberState
	Alarms []Alarm
	// ForeignClusters are the other clusters that answered at this one's addresses.
	ForeignClusters []ForeignCluster
	// Reservations are those of StoredReservations that are in force. ReservationsUnread
	// says why there may be more.
	Reservations, StoredReservations []Reservation
	ReservationsUnread               string

	// View is the one that the cluster is part of, and Observation its evidence.
	View        *View
	Observation Observation
	// Committed is the highest commit index that any member gave.
	Committed uint64
}

// MemberState is a member with all that is known of it.
type MemberState struct {
	Member
	Health Health
	// Detail says why the member is not healthy.
	Detail string
	// ProvedDown is set if no port of the member gave a sign of life, and the leader
	// does not hear it either. Only then is it taken for dead (rules 5 and 14).
	ProvedDown bool
	// URL is where the member answered under its own ID, if it did. Status and
	// Lag are known only then.
	URL    string
	Status Status
	// Lag is how many committed entries the member has yet to apply.
	Lag         uint64
	Certificate Certificate
	// Reservations are those that make it count as down (rule 16).
	Reservations []Reservation

	// Machine is nil if the member matches none, or if there is Ambiguity.
	Machine *Machine
	// Ambiguity says why the member's machine is unclear.
	Ambiguity string

	// Suspects are the machines that Ambiguity is about.
	Suspects []*Machine

	Cluster *Cluster
	Group   *Group
	// PeerOnly is set if it replied on its peer port, and on no other.
	PeerOnly bool
	// Unwitnessed says why the leader could not be asked about a member that is ProvedDown.
	Unwitnessed string
	// Listener is what is at its peer URL.
	Listener Listener
	// Odd is set if its data is not the cluster's (rule 19).
	Odd bool
	// Planned is set for a voter that is one only in a plan.
	Planned bool

	// awaitsWitness is set if its ports are silent and the leader has yet to be asked.
	awaitsWitness bool
}

// Assess draws the conclusions from one round of probes. A cluster that has no
// observation is in the Unknown state.
func Assess(inv Inventory, observations []Observation) *View {
	v := &View{Inventory: inv}
	for _, spec := range inv.Clusters {
		c := &Cluster{Spec: spec, View: v}
		for _, obs := range observations {
			if obs.Cluster == spec.Name {
				c.Observation = obs
			}
		}
		if v.At.IsZero() || c.Observation.At.Before(v.At) {
			v.At = c.Observation.At
		}
		c.assess()
		c.match(v.Machines())
		c.assessReservations()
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
			if c.QuorumState == HasQuorum && c.ID == earlier.ID {
				c.QuorumState = Unknown
				c.Problem = "Its endpoints reach cluster " + c.ID.String() + ", as do those of " + earlier.Spec.Name
			}
		}
	}
}

// Cluster returns the cluster of that name, or nil.
func (v *View) Cluster(name string) *Cluster {
	return seq.Find(v.Clusters, func(c *Cluster) bool { return c.Spec.Name == name })
}

// Machines returns the inventory's machines.
func (v *View) Machines() []*Machine {
	machines := make([]*Machine, len(v.Inventory.Machines))
	for i := range machines {
		machines[i] = &v.Inventory.Machines[i]
	}
	return machines
}

// Members returns the members of every cluster that satisfy ok.
func (v *View) Members(ok func(*MemberState) bool) []*MemberState {
	var members []*MemberState
	for _, c := range v.Clusters {
		members = append(members, seq.Filter(c.Members, ok)...)
	}
	return members
}

// MembersOn returns the members that clearly are the machine's.
func (v *View) MembersOn(machine *Machine) []*MemberState {
	return v.Members(func(m *MemberState) bool { return m.Machine == machine })
}

// HasHealthyVoterOn reports whether a machine has a healthy voter, in any cluster.
func (v *View) HasHealthyVoterOn(machine *Machine) bool {
	return slices.ContainsFunc(v.MembersOn(machine), (*MemberState).HealthyVoter)
}

// Zones lists the zones that the inventory knows.
func (v *View) Zones() []string {
	var zones []string
	for _, m := range v.Inventory.Machines {
		if m.Zone != "" && !slices.Contains(zones, m.Zone) {
			zones = append(zones, m.Zone)
		}
	}
	return zones
}

// Patience is the longest of the clusters'. See [Cluster.Patience].
func (v *View) Patience() time.Duration {
	var longest time.Duration
	for _, c := range v.Clusters {
		longest = max(longest, c.Patience)
	}
	return longest
}

// AllHaveQuorum reports whether every member list is linearizable.
func (v *View) AllHaveQuorum() bool {
	return !slices.ContainsFunc(v.Clusters, func(c *Cluster) bool { return c.QuorumState != HasQuorum })
}

// Member returns the member of that ID, or nil.
func (c *Cluster) Member(id MemberID) *MemberState {
	return seq.Find(c.Members, func(m *MemberState) bool { return m.ID == id })
}

// MemberOn returns the member that clearly is the machine's, or nil.
func (c *Cluster) MemberOn(machine *Machine) *MemberState {
	return seq.Find(c.Members, func(m *MemberState) bool { return m.Machine != nil && m.Machine.Name == machine.Name })
}

// MaybeOn returns the members that are the machine's, or might be.
func (c *Cluster) MaybeOn(machine *Machine) []*MemberState {
	return seq.Filter(c.Members, func(m *MemberState) bool {
		return m.Machine == machine || slices.Contains(m.Suspects, machine)
	})
}

// Vacant returns the present machines that certainly hold no member of the cluster.
func (c *Cluster) Vacant() []*Machine {
	return seq.Filter(c.View.Machines(), func(m *Machine) bool { return m.State != Leaving && len(c.MaybeOn(m)) == 0 })
}

// Tally counts the cluster's voters.
func (c *Cluster) Tally() Tally { return c.Roster().Tally() }

// Alarmed reports whether an alarm of that type is active.
func (c *Cluster) Alarmed(t AlarmType) bool {
	return slices.ContainsFunc(c.Alarms, func(a Alarm) bool { return a.Type == t })
}

// Ref names the member across clusters.
func (m *MemberState) Ref() MemberRef { return MemberRef{m.Cluster.Spec.Name, m.ID} }

// Label is what to call the member in a sentence.
func (m *MemberState) Label() string {
	switch {
	case m.Name != "":
		return m.Name
	case m.Machine != nil:
		return m.Cluster.Spec.MemberName(m.Machine)
	}
	return m.ID.String()
}

// Zone is that of the member's machine, if both are known.
func (m *MemberState) Zone() string {
	if m.Machine == nil {
		return ""
	}
	return m.Machine.Zone
}

// Healthy reports whether the member is proved to work.
func (m *MemberState) Healthy() bool { return m.Health == Healthy }

// HealthyVoter reports whether the member is part of the quorum now.
func (m *MemberState) HealthyVoter() bool { return m.Healthy() && !m.Learner }

// Leads reports whether the member is its cluster's leader.
func (m *MemberState) Leads() bool { return m == m.Cluster.Leader }

// Unmatched reports whether the member clearly has no machine.
func (m *MemberState) Unmatched() bool { return m.Machine == nil && m.Ambiguity == "" }

// Anonymous reports whether the member has only its ID to go by.
func (m *MemberState) Anonymous() bool { return m.Name == "" && m.Machine == nil }

// Leaving reports whether the member's machine is leaving.
func (m *MemberState) Leaving() bool { return m.Machine != nil && m.Machine.State == Leaving }

// ByLabel is the order of members wherever nothing else decides.
func ByLabel(a, b *MemberState) int {
	return cmp.Or(cmp.Compare(a.Label(), b.Label()), cmp.Compare(a.ID, b.ID))
}

// IDs returns the members' IDs.
func IDs(members []*MemberState) []MemberID {
	return seq.Map(members, func(m *MemberState) MemberID { return m.ID })
}

// MemberAt returns the member with that peer URL, or nil.
func (c *Cluster) MemberAt(peerURL string) *MemberState {
	return seq.Find(c.Members, func(m *MemberState) bool { return HasSocket(m.PeerURLs, peerURL) })
}
