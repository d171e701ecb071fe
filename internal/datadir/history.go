package datadir

import (
	"bytes"
	"hash/crc32"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// sampleEvery spaces out the samples of a log. Every entry up to it is one too, so that
// even a very short log can be told from another.
const sampleEvery = 64

// maxMemberEntry spares a scan the decoding of entries that are far too large to hold
// only a member's name and URLs.
const maxMemberEntry = 8 << 10

// history is what a scan keeps of a log's entries, to compare it with other logs.
type history struct {
	samples []membership.LogSample
	// aboutMembers are the entries that may add, remove or name a member.
	aboutMembers []*raftpb.Entry
	// written is set once an entry changes data, and grown once one makes a voter.
	written, grown bool
}

func (h *history) add(e *raftpb.Entry) {
	if e.GetType() != raftpb.EntryNormal || len(e.Data) <= maxMemberEntry && namesMember(e) {
		h.aboutMembers = append(h.aboutMembers, e)
	}
	if e.GetType() != raftpb.EntryNormal {
		// These are not sampled: each founding member writes the first ones for itself.
		var change raftpb.ConfChange
		h.grown = h.grown || proto.Unmarshal(e.Data, &change) != nil || change.GetType() == raftpb.ConfChangeAddNode
		return
	}
	h.written = h.written || changesData(decodeRequest(e))
	if index := e.GetIndex(); index <= sampleEvery || index%sampleEvery == 0 {
		at := membership.LogPosition{Term: e.GetTerm(), Index: index}
		h.samples = append(h.samples, membership.LogSample{LogPosition: at, Sum: crc32.ChecksumIEEE(e.Data)})
	}
}

func namesMember(e *raftpb.Entry) bool {
	r := decodeRequest(e)
	return r == nil && bytes.Contains(e.Data, []byte("/members/")) || r.GetClusterMemberAttrSet() != nil
}

// truncate drops what was kept of the entries from index onward.
func (h *history) truncate(index uint64) {
	for n := len(h.aboutMembers); n > 0 && h.aboutMembers[n-1].GetIndex() >= index; n-- {
		h.aboutMembers = h.aboutMembers[:n-1]
	}
	for n := len(h.samples); n > 0 && h.samples[n-1].Index >= index; n-- {
		h.samples = h.samples[:n-1]
	}
}

// describe adds to a disk what its log says.
func (l *raftLog) describe(d *membership.Disk) {
	last := l.last()
	seq, _, _ := parseLogName(l.files[0])
	d.Stamp = membership.Stamp{ClusterID: l.identity.ClusterID, MemberID: l.identity.MemberID, Last: membership.LogPosition{Term: last.term, Index: last.index}}
	d.Commit, d.Samples, d.Grown = l.commit, l.history.samples, l.history.grown || seq > 0
	// A snapshot stands for entries that the log may never have had.
	d.Unwritten = !l.history.written && seq == 0 && l.snapshot().index == 0 && d.Revision <= 1
}
