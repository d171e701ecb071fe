package membership_test

import (
	"testing"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// The model of etcd knows only URLs that are right. These are the replies to others.

func TestOnlyAHangBehindALivePeerPortMeansLostQuorum(t *testing.T) {
	for reach, want := range map[membership.Reach]membership.QuorumState{membership.Mute: membership.NoQuorum, membership.Slow: membership.Unknown, membership.HungUp: membership.Unknown, membership.Blocked: membership.Unknown} {
		view := membership.Assess(membership.Inventory{Clusters: []membership.ClusterSpec{{Name: membership.MainCluster}}}, []membership.Observation{{
			Cluster:     membership.MainCluster,
			Answers:     []membership.Answer{{URL: "https://192.0.2.1:2379", Endpoint: true, Reach: reach}},
			PeerAnswers: []membership.PeerAnswer{{URL: "https://192.0.2.1:2380", Reach: membership.Answered}},
		}})
		if got := view.Clusters[0].QuorumState; got != want {
			t.Errorf("with a client port that is %s, the standing is %s, not %s", reach, got, want)
		}
	}
}

func TestPeerPortOfAnotherClusterIsNoNewcomer(t *testing.T) {
	const ours, peerURL = 7, "https://192.0.2.2:2380"
	members := []membership.Member{{ID: 1, Name: "cp-1"}, {ID: 2, Learner: true, PeerURLs: []string{peerURL}}}
	inventory := membership.Inventory{
		Clusters: []membership.ClusterSpec{{Name: membership.MainCluster}}, Platform: membership.Platform{QuorateAdds: true},
		Machines: []membership.Machine{{Name: "cp-2", Addresses: []string{"192.0.2.2"}}},
	}
	for id, want := range map[membership.ClusterID]membership.Health{0: membership.Unstarted, ours: membership.Unstarted, 8: membership.Foreign} {
		view := membership.Assess(inventory, []membership.Observation{{
			Cluster:     membership.MainCluster,
			Answers:     []membership.Answer{{URL: "https://192.0.2.1:2379", Reach: membership.Answered, ClusterID: ours, MemberID: 1, Members: members, Linearizable: true}},
			PeerAnswers: []membership.PeerAnswer{{URL: peerURL, Reach: membership.Answered, ClusterID: id}},
		}})
		if m := view.Clusters[0].Member(2); m.Health != want || m.ProvedDown {
			t.Errorf("answering for cluster %q, it is %s (silent: %t), not %s", id, m.Health, m.ProvedDown, want)
		}
		refusals := planner.Make(view, planner.Request{Goal: planner.Goal{Kind: planner.Join, Self: membership.Self{Name: "cp-2"}}}).Refusals
		if stale := len(refusals) > 0 && refusals[0].Cause == planner.OnOldData; stale != (want == membership.Foreign) {
			t.Errorf("answering for cluster %q, its join meets %v", id, refusals)
		}
	}
}

// sole is the answer of a healthy voter that lists these members.
func sole(url string, members ...membership.Member) membership.Answer {
	return membership.Answer{URL: url, Reach: membership.Answered, ClusterID: 7, MemberID: 1, Members: members, Linearizable: true, Status: membership.Status{Leader: 1}}
}

func assessOne(obs membership.Observation) *membership.Cluster {
	obs.Cluster = membership.MainCluster
	return membership.Assess(membership.Inventory{Clusters: []membership.ClusterSpec{{Name: membership.MainCluster}}}, []membership.Observation{obs}).Clusters[0]
}

func TestOneIDUnderTwoDescriptionsIsASplit(t *testing.T) {
	first := membership.Member{ID: 1, Name: "a", ClientURLs: []string{"https://a:2379"}}
	for _, tc := range []struct {
		second membership.Member
		want   membership.QuorumState
	}{
		{first, membership.HasQuorum}, // one member, at two addresses
		{membership.Member{ID: 1, Name: "b", ClientURLs: first.ClientURLs}, membership.Split},
		{membership.Member{ID: 1, Name: "a", ClientURLs: []string{"https://b:2379"}}, membership.Split},
	} {
		c := assessOne(membership.Observation{Answers: []membership.Answer{sole("https://a:2379", first), sole("https://b:2379", tc.second)}})
		if _, err := planner.SnapshotSource(c); c.QuorumState != tc.want || (err != nil) != (tc.want == membership.Split) {
			t.Errorf("beside %+v, the standing is %s and a snapshot meets %v", tc.second, c.QuorumState, err)
		}
	}
}

func TestUnknownErrorIsNotHealth(t *testing.T) {
	a := sole("https://a:2379", membership.Member{ID: 1, Name: "a"})
	a.Status.Errors = []string{"alarm:NEW"}
	if m := assessOne(membership.Observation{Answers: []membership.Answer{a}}).Member(1); m.Health != membership.Unverified {
		t.Errorf("it is %s", m.Health)
	}
}

func TestHangingUpIsDeathOnlyIfTheLeaderAgrees(t *testing.T) {
	dead := membership.Member{ID: 2, Name: "b", Learner: true, ClientURLs: []string{"https://b:2379"}, PeerURLs: []string{"https://b:2380"}}
	for hearing, want := range map[*membership.Hearing]membership.Health{{Unheard: []membership.MemberID{2}}: membership.Down, {Problem: "no metrics"}: membership.Unverified} {
		c := assessOne(membership.Observation{
			Answers:     []membership.Answer{sole("https://a:2379", membership.Member{ID: 1, Name: "a"}, dead), {URL: dead.ClientURLs[0], For: []membership.MemberID{2}, Reach: membership.HungUp}},
			PeerAnswers: []membership.PeerAnswer{{URL: dead.PeerURLs[0], Reach: membership.Unreachable}},
			Testimony:   membership.Testimony{Hearing: hearing},
		})
		if got := c.Member(2).Health; got != want {
			t.Errorf("with the hearing %+v, it is %s", hearing, got)
		}
	}
}

func TestClusterAtAPeerPortOnlyIsAStranger(t *testing.T) {
	c := assessOne(membership.Observation{
		Answers:     []membership.Answer{sole("https://a:2379", membership.Member{ID: 1, Name: "a"})},
		PeerAnswers: []membership.PeerAnswer{{URL: "https://b:2380", Reach: membership.Answered, ClusterID: 8}},
	})
	if len(c.ForeignClusters) != 1 {
		t.Errorf("the strangers are %v", c.ForeignClusters)
	}
}

func TestOneEndsWordBreaksALink(t *testing.T) {
	members := []membership.Member{{ID: 1, Name: "a"}, {ID: 2, Name: "b"}, {ID: 3, Name: "c"}}
	for cut, heardByC := range map[bool][]membership.MemberID{false: {1, 2}, true: {1}} {
		c := assessOne(membership.Observation{
			Answers: []membership.Answer{sole("https://a:2379", members...)},
			Testimony: membership.Testimony{Links: []membership.LinkReport{
				{Member: 2, Connected: []membership.MemberID{1, 3}}, {Member: 3, Connected: heardByC},
			}},
		})
		if forth, back := c.Member(2).CutFrom(c.Member(3)), c.Member(3).CutFrom(c.Member(2)); forth != cut || back != cut {
			t.Errorf("with c connected to %v, b is cut from c: %v, and c from b: %v", heardByC, forth, back)
		}
	}
}
