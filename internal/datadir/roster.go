package datadir

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/membershippb"
	etcdmembership "go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Member is a member as a source records it.
type Member = membership.StoredMember

// roster is a database's member list, brought up to date from the log.
type roster struct {
	// known also keeps the members that the log went on to remove.
	known   map[membership.MemberID]*Member
	removed map[membership.MemberID]bool
}

func newRoster() roster {
	return roster{map[membership.MemberID]*Member{}, map[membership.MemberID]bool{}}
}

// add keeps an earlier record: 3.4 can store a member, and its name, without
// storing how far it has applied the log.
func (r roster) add(m *etcdmembership.Member) {
	if id := membership.MemberID(m.ID); r.known[id] == nil {
		r.known[id] = &Member{ID: id, Name: m.Name, Learner: m.IsLearner, PeerURLs: m.PeerURLs, ClientURLs: append([]string{}, m.ClientURLs...)}
	}
}

// apply takes in an entry of a log with that commit index, if it is about a member.
func (r roster) apply(e *raftpb.Entry, commit uint64) {
	switch request := decodeRequest(e); {
	case e.GetType() == raftpb.EntryConfChange && e.GetIndex() <= commit:
		r.change(e.Data)
	case e.GetType() == raftpb.EntryNormal && request == nil:
		r.publishV2(e.Data)
	case request.GetClusterMemberAttrSet() != nil:
		r.publish(request.ClusterMemberAttrSet)
	}
}

func (r roster) publish(set *membershippb.ClusterMemberAttrSetRequest) {
	if m := r.known[membership.MemberID(set.GetMember_ID())]; m != nil {
		m.Name, m.ClientURLs = set.GetMemberAttributes().GetName(), set.GetMemberAttributes().GetClientUrls()
	}
}

// publishV2 is publish for 3.4 and 3.5, which send a member's name as a request
// of the v2 API. etcd's packages no longer export that type.
func (r roster) publishV2(request []byte) {
	const pathField, valueField = 3, 4
	fields := map[protowire.Number][]byte{}
	for len(request) > 0 {
		number, kind, n := protowire.ConsumeField(request)
		if n < 0 {
			return
		}
		if kind == protowire.BytesType {
			fields[number], _ = protowire.ConsumeBytes(request[protowire.SizeTag(number):])
		}
		request = request[n:]
	}
	var id membership.MemberID
	var attributes etcdmembership.Attributes
	if _, err := fmt.Sscanf(string(fields[pathField]), "/0/members/%x/attributes", &id); err != nil {
		return
	}
	if m := r.known[id]; m != nil && json.Unmarshal(fields[valueField], &attributes) == nil {
		m.Name, m.ClientURLs = attributes.Name, attributes.ClientURLs
	}
}

// change applies a membership change. One that cannot be decoded is passed
// over, since the list only informs: the recovered cluster starts its own.
func (r roster) change(data []byte) {
	var change raftpb.ConfChange
	if proto.Unmarshal(data, &change) != nil {
		return
	}
	id := membership.MemberID(change.GetNodeId())
	if change.GetType() == raftpb.ConfChangeRemoveNode {
		r.removed[id] = true
		return
	}
	var details etcdmembership.ConfigChangeContext
	if json.Unmarshal(change.Context, &details) != nil {
		return
	}
	update := change.GetType() == raftpb.ConfChangeUpdateNode
	switch m := r.known[id]; {
	case !update && !details.IsPromote:
		r.add(&details.Member)
	case m != nil && update:
		m.PeerURLs = details.PeerURLs
	case m != nil:
		m.Learner = false
	}
}

// members returns the present members by name.
func (r roster) members() []Member {
	members := []Member{}
	for id, m := range r.known {
		if !r.removed[id] {
			members = append(members, *m)
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return members
}
