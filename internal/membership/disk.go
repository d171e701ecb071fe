package membership

import (
	"cmp"
	"slices"
	"time"
)

// LogPosition is a place in a raft log.
type LogPosition struct {
	Term  uint64 `json:"term"`
	Index uint64 `json:"index"`
}

// Compare orders the logs of one cluster by their ends, as raft does.
func (p LogPosition) Compare(other LogPosition) int {
	return cmp.Or(cmp.Compare(p.Term, other.Term), cmp.Compare(p.Index, other.Index))
}

// LogSample is the checksum of one entry of a log.
type LogSample struct {
	LogPosition
	Sum uint32 `json:"sum"`
}

// StoredMember is a [Member] as it is written down.
type StoredMember struct {
	ID         MemberID `json:"id"`
	Name       string   `json:"name"`
	Learner    bool     `json:"learner"`
	PeerURLs   []string `json:"peerURLs"`
	ClientURLs []string `json:"clientURLs"`
}

// Stamp tells one state of one member's data from any other.
type Stamp struct {
	ClusterID ClusterID   `json:"clusterID"`
	MemberID  MemberID    `json:"memberID"`
	Last      LogPosition `json:"last"`
}

// Disk is what a data directory or a snapshot holds. The zero value holds nothing.
type Disk struct {
	// Stamp has no IDs for a snapshot.
	Stamp
	// Running is set if etcd has the data open. Only the log is read then.
	Running bool `json:"running"`
	// Damage says why the data cannot be recovered. EndUnknown is set if it also
	// hides where the log ends.
	Damage     string `json:"damage,omitempty"`
	EndUnknown bool   `json:"endUnknown,omitempty"`
	// Corrupt is set if a CORRUPT alarm names the member.
	Corrupt bool `json:"corrupt,omitempty"`

	Commit  uint64      `json:"commit"`
	Samples []LogSample `json:"samples,omitempty"`
	// Unwritten is set if the log is whole, and no client has ever written to it.
	Unwritten bool `json:"unwritten,omitempty"`
	// Grown is set unless the log shows that it has never added a voter.
	Grown bool `json:"grown,omitempty"`

	Members []StoredMember `json:"members,omitempty"`
	Removed []MemberID     `json:"removed,omitempty"`
	// Revision is zero if the database was not read.
	Revision int64 `json:"revision"`
	// Room is the space that a new member with this data needs.
	Room uint64 `json:"room"`

	// Record is set if an unfinished rebuild made the data. Staged is set if the data
	// has yet to be put where etcd reads it.
	Record *RebuildRecord `json:"record,omitempty"`
	Staged bool           `json:"staged,omitempty"`
}

// HasData reports whether the disk may hold a client's write.
func (d *Disk) HasData() bool { return d.EndUnknown || d.Last.Index > 0 && !d.Unwritten }

// Self returns the member whose data this is, if the data lists it.
func (d *Disk) Self() (m StoredMember, listed bool) {
	if i := slices.IndexFunc(d.Members, func(m StoredMember) bool { return m.ID == d.MemberID }); i >= 0 {
		return d.Members[i], true
	}
	return StoredMember{}, false
}

// Votes reports whether the data is a voter's.
func (d *Disk) Votes() bool {
	m, listed := d.Self()
	return listed && !m.Learner
}

// Knows reports whether the data has heard of a member, be it a removed one.
func (d *Disk) Knows(id MemberID) bool {
	return slices.Contains(d.Removed, id) || slices.ContainsFunc(d.Members, func(m StoredMember) bool { return m.ID == id })
}

// SharesHistory reports whether a log that ends no later is of this one's history. The
// IDs do not settle that: members that start afresh with their old settings make an
// empty cluster under the old IDs.
func (d *Disk) SharesHistory(older *Disk) bool {
	if older.ClusterID != d.ClusterID || older.Commit > d.Last.Index || !d.Knows(older.MemberID) {
		return false
	}
	return !slices.ContainsFunc(older.Samples, func(theirs LogSample) bool {
		i, both := slices.BinarySearchFunc(d.Samples, theirs.Index, func(s LogSample, index uint64) int { return cmp.Compare(s.Index, index) })
		// Only an entry that was not committed may be replaced, and only in another term.
		return both && d.Samples[i] != theirs && (theirs.Index <= older.Commit || theirs.Term == d.Samples[i].Term)
	})
}

// RebuildRecordVersion is the only version of a [RebuildRecord] so far.
const RebuildRecordVersion = 1

// RebuildRecord is what a rebuild has decided. It is kept inside the new cluster's
// first data directory until the rebuild ends, so it appears together with that data,
// and leaves with it.
type RebuildRecord struct {
	Version int       `json:"version"`
	Began   time.Time `json:"began"`
	// ClusterID and Revision are those that the new cluster starts with, and PeerURLs
	// its first member's.
	ClusterID ClusterID `json:"clusterID"`
	Revision  int64     `json:"revision"`
	PeerURLs  []string  `json:"peerURLs"`
	// Origin is the data that was recovered. SnapshotRevision is set if that was a snapshot.
	Origin           Stamp `json:"origin"`
	SnapshotRevision int64 `json:"snapshotRevision,omitempty"`
	// Rejected is the data that was passed over.
	Rejected []Stamp `json:"rejected"`
	// Members are the old cluster's.
	Members []StoredMember `json:"members"`
}

// Supersedes reports whether the rebuild has passed over that data, or would have.
func (r *RebuildRecord) Supersedes(d *Disk) bool {
	behind := !d.EndUnknown && d.ClusterID == r.Origin.ClusterID && d.Last.Compare(r.Origin.Last) <= 0
	return behind || slices.Contains(r.Rejected, d.Stamp)
}
