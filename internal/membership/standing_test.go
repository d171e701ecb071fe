package membership

import "testing"

// The model of etcd knows only URLs that are right. These are the replies to others.

func TestOnlyAHangBehindALivePeerPortMeansLostQuorum(t *testing.T) {
	for reach, want := range map[Reach]Standing{Mute: NoQuorum, Slow: Unknown, HungUp: Unknown, Blocked: Unknown} {
		view := Assess(Inventory{Clusters: []ClusterSpec{{Name: MainCluster}}}, []Observation{{
			Cluster:     MainCluster,
			Answers:     []Answer{{URL: "https://192.0.2.1:2379", Endpoint: true, Reach: reach}},
			PeerAnswers: []PeerAnswer{{URL: "https://192.0.2.1:2380", Reach: Answered}},
		}})
		if got := view.Clusters[0].Standing; got != want {
			t.Errorf("with a client port that is %s, the standing is %s, not %s", reach, got, want)
		}
	}
}

func TestPeerPortOfAnotherClusterIsNoNewcomer(t *testing.T) {
	const ours, peerURL = 7, "https://192.0.2.2:2380"
	members := []Member{{ID: 1, Name: "cp-1"}, {ID: 2, Learner: true, PeerURLs: []string{peerURL}}}
	inventory := Inventory{
		Clusters: []ClusterSpec{{Name: MainCluster}}, Platform: Platform{QuorateAdds: true},
		Machines: []Machine{{Name: "cp-2", Addresses: []string{"192.0.2.2"}}},
	}
	for id, want := range map[ClusterID]Health{0: Unstarted, ours: Unstarted, 8: Foreign} {
		view := Assess(inventory, []Observation{{
			Cluster:     MainCluster,
			Answers:     []Answer{{URL: "https://192.0.2.1:2379", Reach: Answered, ClusterID: ours, MemberID: 1, Members: members, Linearizable: true}},
			PeerAnswers: []PeerAnswer{{URL: peerURL, Reach: Answered, ClusterID: id}},
		}})
		if m := view.Clusters[0].Member(2); m.Health != want || m.Silent {
			t.Errorf("answering for cluster %q, it is %s (silent: %t), not %s", id, m.Health, m.Silent, want)
		}
		refusals := view.Plan(Request{Goal: Join, Self: Self{Name: "cp-2"}}).Refusals
		if stale := len(refusals) > 0 && refusals[0].Code == CodeStaleData; stale != (want == Foreign) {
			t.Errorf("answering for cluster %q, its join meets %v", id, refusals)
		}
	}
}
