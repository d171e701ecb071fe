package planner

import (
	"github.com/quorate-etcd/quorate/internal/membership"
)

// A Refusal is why something that was asked for will not be done. Each cause says
// which of the other fields it sets.
type Refusal struct {
	Cause   Cause
	Cluster *membership.Cluster
	Member  *membership.MemberState
	Machine *membership.Machine
	Others  []*membership.MemberState
	// Before and After are the membership around a step.
	Before, After membership.Roster
	// Name is what the operator typed.
	Name string
	// Limit is the fault tolerance that was asked for.
	Limit int
	URLs  []string
	Data  *DataDir
	Step  *Step
	Host  membership.Host
	Bytes int64
	// Assumed are the members that were counted in the zone Name, for want of their own.
	Assumed []*membership.MemberState
}

// Cause is the kind of a [Refusal].
type Cause int

// Causes that lie in a Cluster.
const (
	QuorumLost Cause = iota + 1
	Unreachable
	WrongCluster
	SplitCluster
	TwoClusters
	CorruptAlarm
	DataDiffers
	DataUncompared
	DataUnhashed
	WrongInventory
	LockUnavailable
	LockHeld
	LockUnread
	ReservationsUnread
	CannotReserve
	NotAdmitted // etcd keeps turning Step down
	NoSnapshotSource
	UnclearSnapshotSource
	EmptyCluster // at URLs

	// Causes that lie in removing Member, which leads from Before to After.

	NoMajority // Before
	LastVoter
	RemovalLosesQuorum
	RemovalBelowTolerance // Limit
	RemovalCannotElect
	LeaderUnreachable
	NewcomerRunning // on Machine
	NotConfirmed    // or, with no Member, adding Machine
	Unverified
	Ambiguous // if Machine is set, whether Member is its member
	Namesake  // Member has the Name of this machine, and not its URLs

	// Causes that lie in stopping Others, of the membership Before.

	StopUnproved
	StopLosesQuorum
	StopBelowTolerance // Limit
	StopCannotElect
	CannotReturn // Member

	// Causes that lie in adding Machine, to the membership Before.

	VoterDown
	PromotesReserved // Member
	NoPeerURL
	PeerURLTaken    // Member has the URLs
	NoRouteToVoters // Member is one
	LearnerInTheWay // Member
	PlatformAdds
	NotInInventory // Name
	StaleData      // Data
	NameTaken      // by Member
	OnOldData      // Member
	HasRunBefore   // Member

	// Causes that lie in working on Machine, which describes itself as Host.

	HostUnusable // Name says why
	HooksUnfit
	DataOutOfSight
	PlatformOwnsData
	NoMachine    // Member has none
	NotItsData   // Member's
	AnothersData // Member's
	ServesAnother
	NoRoomForMember // which needs Bytes
	SetUpElsewhere  // than at URLs
	DataReturned
	MoveNotConfirmed
	RivalAhead
	NeedsDowntime // Member cannot be spared from Before
	EndedAtStart
	RemovedMeanwhile // Member

	// Causes that lie in the database of Member, or in giving it the peer URL in URLs.

	CannotDefragment // and so for all of Others
	FullWithHistory
	FullOfLiveData
	FullAndLeftOut
	AlarmReturned
	NotAtNewPeerURL
	PeerCertificateUnfit

	// Causes that lie in a Name.

	UnknownName
	UnknownTarget // of a removal
	PossibleTypo  // of Member, if that is set
	UnclearName   // it fits Others
	UnknownZone

	// Causes that keep Machine, which the operator calls Name, from being destroyed.

	StillMember // Others
	UnknownEtcd
	NotItsTurn

	// Causes is one more than the last of them.
	Causes
)

// refuseMember is a refusal that is about one member.
func refuseMember(cause Cause, m *membership.MemberState) *Refusal {
	return &Refusal{Cause: cause, Cluster: m.Cluster, Member: m}
}

// refuseUnclear is the refusal of a name that fits several members.
func refuseUnclear(name string, fits []*membership.MemberState) *Refusal {
	return &Refusal{Cause: UnclearName, Cluster: fits[0].Cluster, Name: name, Others: fits}
}

// A Gap is something that could not be checked from where quorate runs.
type Gap struct {
	Kind    GapKind
	Cluster *membership.Cluster
	Members []*membership.MemberState
}

// GapKind says what a [Gap] is.
type GapKind int

// What can be left unchecked: the members' peer URLs and certificates, their links,
// whether the leader hears them, who holds the lock, whether their process is new,
// whether their data is still there, whether they listen at their new peer URL, and
// whether any machine is reserved.
const (
	PeerPortGap GapKind = iota + 1
	LinkGap
	WitnessGap
	LockGap
	ProcessGap
	DataGap
	NewPeerURLGap
	ReservationGap
)
