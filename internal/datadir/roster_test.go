package datadir

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/membershippb"
	"go.etcd.io/etcd/pkg/v3/pbutil"
	"go.etcd.io/raft/v3/raftpb"
)

func TestMembersFollowTheCommittedLog(t *testing.T) {
	s := open(t, stage(t, "3.5.0", func(l script) {
		index := firstIndex
		entry := func(kind raftpb.EntryType, data []byte) {
			index++
			must(t, l.Save(&raftpb.HardState{}, []*raftpb.Entry{{Type: &kind, Term: new(uint64(2)), Index: new(index), Data: data}}))
		}
		change := func(kind raftpb.ConfChangeType, id uint64, details string) {
			entry(raftpb.EntryConfChange, pbutil.MustMarshalMessage(&raftpb.ConfChange{Type: &kind, NodeId: &id, Context: []byte(details)}))
		}
		change(raftpb.ConfChangeAddLearnerNode, 13, `{"id":13,"peerURLs":["http://d:1"],"isLearner":true}`)
		entry(raftpb.EntryNormal, []byte("\x08\x01\x12\x03PUT\x1a\x17/0/members/d/attributes\x22\x28"+`{"name":"d","clientURLs":["http://d:2"]}`))
		change(raftpb.ConfChangeAddNode, 13, `{"id":13,"isPromote":true}`)
		change(raftpb.ConfChangeAddLearnerNode, 14, `{"id":14,"peerURLs":["http://old:1"],"isLearner":true}`)
		change(raftpb.ConfChangeUpdateNode, 14, `{"id":14,"peerURLs":["http://e:1"]}`)
		change(raftpb.ConfChangeAddNode, 15, `{"id":15,"peerURLs":["http://f:1"]}`)
		change(raftpb.ConfChangeRemoveNode, 15, "")
		l.commit(2, index)
		change(raftpb.ConfChangeRemoveNode, 13, "")
		l.request(2, index+1, &pb.InternalRaftRequest{ClusterMemberAttrSet: &membershippb.ClusterMemberAttrSetRequest{
			Member_ID: 14, MemberAttributes: &membershippb.Attributes{Name: "e", ClientUrls: []string{"http://e:2"}},
		}})
	}))
	want := []Member{
		{ID: 13, Name: "d", PeerURLs: []string{"http://d:1"}, ClientURLs: []string{"http://d:2"}},
		{ID: 14, Name: "e", Learner: true, PeerURLs: []string{"http://e:1"}, ClientURLs: []string{"http://e:2"}},
	}
	if diff := cmp.Diff(want, s.Members[3:]); diff != "" {
		t.Error(diff)
	}
}
