package membership

import (
	"cmp"
	"time"
)

// Observation is what one round of probes learned of one etcd cluster. It is
// evidence only: [Assess] draws the conclusions.
type Observation struct {
	// Cluster is the name of the [ClusterSpec] that was observed.
	Cluster string
	// At is when the round began.
	At time.Time
	// Answers has one entry for each client URL that was tried.
	Answers []Answer
	// PeerAnswers has one entry for each peer URL that was tried. A peer URL is
	// tried only if its member is slow to prove itself at a client URL.
	PeerAnswers []PeerAnswer
	// Listeners has, in a round of [PeerPorts], one entry for each listed peer URL.
	Listeners []Listener
	// Testimony answers the inquiries that the probes gave rise to.
	Testimony Testimony
	// Pinned is the cluster that earlier rounds of this run settled on.
	Pinned ClusterID
	// ClientCertificate is the certificate that quorate presents, if any.
	ClientCertificate Certificate
}

// Scope says what a round probes.
type Scope int

const (
	// HealthOnly tries a member's peer port only if its client port fails.
	HealthOnly Scope = iota
	// PeerPorts also connects to every listed peer URL, but does not wait for one
	// that is slower than the client ports.
	PeerPorts
)

// Member is an entry of etcd's member list.
type Member struct {
	ID MemberID
	// Name and ClientURLs are empty until the member has started once.
	Name       string
	Learner    bool
	PeerURLs   []string
	ClientURLs []string
}

// Reach is how far a probe got.
type Reach string

// The zero Reach is a probe that was never made.
const (
	// Answered means that etcd replied and gave its IDs.
	Answered Reach = "answered"
	// Unreachable means that no connection could be made.
	Unreachable Reach = "unreachable"
	// Mute means that the connection was accepted and nothing came back, as with
	// a frozen process or a member restarted without quorum.
	Mute Reach = "mute"
	// Slow means that a reply had begun when time ran out, or that the time was too
	// short for silence to tell much. It is no sign of death.
	Slow Reach = "slow"
	// HungUp means that the connection was accepted and closed with nothing sent, as
	// by a proxy with nobody behind it, or by etcd when the URL has the wrong scheme.
	HungUp Reach = "hung-up"
	// Leaderless means that etcd replied, but needs a leader to let quorate in.
	Leaderless Reach = "leaderless"
	// Unresolved means that the URL's host name gave no address.
	Unresolved Reach = "unresolved"
	// Blocked means that TLS, authentication or a tunnel failed, which says
	// nothing of the member's health (rule 5).
	Blocked Reach = "blocked"
)

// Answer is the result of probing one client URL.
type Answer struct {
	URL string
	// Endpoint is set if the operator gave this URL.
	Endpoint bool
	// For lists the members that should be at this URL.
	For   []MemberID
	Reach Reach
	// Detail says, for people, why the probe got no further.
	Detail string
	// Certificate is the one that the server presented, even if it was rejected.
	Certificate Certificate
	// Issuer is, of the CAs that vouched for it, the first to expire.
	Issuer Certificate

	// The rest is set only if Reach is Answered.

	ClusterID ClusterID
	MemberID  MemberID
	Status    Status
	// Members is the responder's member list. Learners give none.
	Members []Member
	// Linearizable is set if Members came from a linearizable read through this
	// member alone, under the IDs above.
	Linearizable bool
	// Reservations were read with them, unless ReservationsUnread says why etcd denied that.
	Reservations       []Reservation
	ReservationsUnread string
}

// Status is a member's account of itself.
type Status struct {
	Version string
	// StorageVersion is that of its data, and DowngradeTo the target of a downgrade
	// that is under way. Releases before 3.6 give neither.
	StorageVersion, DowngradeTo string
	// DBSize is that of the database file, in bytes. Quota is zero if it is not
	// known, and negative if there is none.
	DBSize, DBSizeInUse, Quota int64

	Learner bool
	// Leader is zero if the member knows of none.
	Leader       MemberID
	Term         uint64
	CommitIndex  uint64
	AppliedIndex uint64
	Revision     int64
	// Alarms are the whole cluster's, as far as this member knows.
	Alarms []Alarm
	// Errors are those that it reports and quorate does not know.
	Errors []string
}

// PeerAnswer is the result of probing one peer URL.
type PeerAnswer struct {
	URL string
	// Reach is Answered if any byte came back, be it a TLS alert.
	Reach  Reach
	Detail string
	// ClusterID and Members are set if the peer accepted quorate's certificate.
	ClusterID ClusterID
	Members   []Member
}

// Listener is the result of connecting to a listed peer URL, which goes no
// further than the server's certificate.
type Listener struct {
	URL string
	// Reach is Unreachable if the far end turned the connection down, and Mute if
	// time ran out.
	Reach       Reach
	Detail      string
	Certificate Certificate
	// Misnamed is set if that certificate is not for the URL's host.
	Misnamed bool
}

// AlarmType is a kind of etcd alarm.
type AlarmType string

// The alarms that etcd raises.
const (
	NoSpace    AlarmType = "NOSPACE"
	Corruption AlarmType = "CORRUPT"
)

// Alarm is an active alarm. It outlives the member that raised it.
type Alarm struct {
	Type   AlarmType
	Member MemberID
}

// Label is the member's name, or its ID until it has one.
func (m Member) Label() string { return cmp.Or(m.Name, m.ID.String()) }
