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

// sole is the answer of a healthy voter that lists these members.
func sole(url string, members ...Member) Answer {
	return Answer{URL: url, Reach: Answered, ClusterID: 7, MemberID: 1, Members: members, Linearizable: true, Status: Status{Leader: 1}}
}

func assessOne(obs Observation) *Cluster {
	obs.Cluster = MainCluster
	return Assess(Inventory{Clusters: []ClusterSpec{{Name: MainCluster}}}, []Observation{obs}).Clusters[0]
}

func TestOneIDUnderTwoDescriptionsIsASplit(t *testing.T) {
	first := Member{ID: 1, Name: "a", ClientURLs: []string{"https://a:2379"}}
	for _, tc := range []struct {
		second Member
		want   Standing
	}{
		{first, HasQuorum}, // one member, at two addresses
		{Member{ID: 1, Name: "b", ClientURLs: first.ClientURLs}, Split},
		{Member{ID: 1, Name: "a", ClientURLs: []string{"https://b:2379"}}, Split},
	} {
		c := assessOne(Observation{Answers: []Answer{sole("https://a:2379", first), sole("https://b:2379", tc.second)}})
		if _, err := c.SnapshotSource(); c.Standing != tc.want || (err != nil) != (tc.want == Split) {
			t.Errorf("beside %+v, the standing is %s and a snapshot meets %v", tc.second, c.Standing, err)
		}
	}
}

func TestUnknownErrorIsNotHealth(t *testing.T) {
	a := sole("https://a:2379", Member{ID: 1, Name: "a"})
	a.Status.Errors = []string{"alarm:NEW"}
	if m := assessOne(Observation{Answers: []Answer{a}}).Member(1); m.Health != Unverified {
		t.Errorf("it is %s", m.Health)
	}
}

func TestHangingUpIsDeathOnlyIfTheLeaderAgrees(t *testing.T) {
	dead := Member{ID: 2, Name: "b", Learner: true, ClientURLs: []string{"https://b:2379"}, PeerURLs: []string{"https://b:2380"}}
	for hearing, want := range map[*Hearing]Health{{Unheard: []MemberID{2}}: Down, {Problem: "no metrics"}: Unverified} {
		c := assessOne(Observation{
			Answers:     []Answer{sole("https://a:2379", Member{ID: 1, Name: "a"}, dead), {URL: dead.ClientURLs[0], For: []MemberID{2}, Reach: HungUp}},
			PeerAnswers: []PeerAnswer{{URL: dead.PeerURLs[0], Reach: Unreachable}},
			Testimony:   Testimony{Hearing: hearing},
		})
		if got := c.Member(2).Health; got != want {
			t.Errorf("with the hearing %+v, it is %s", hearing, got)
		}
	}
}

func TestClusterAtAPeerPortOnlyIsAStranger(t *testing.T) {
	c := assessOne(Observation{
		Answers:     []Answer{sole("https://a:2379", Member{ID: 1, Name: "a"})},
		PeerAnswers: []PeerAnswer{{URL: "https://b:2380", Reach: Answered, ClusterID: 8}},
	})
	if len(c.Strangers) != 1 {
		t.Errorf("the strangers are %v", c.Strangers)
	}
}
