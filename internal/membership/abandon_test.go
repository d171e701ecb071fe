package membership

import (
	"slices"
	"strings"
	"testing"
)

func TestAbandonedCheck(t *testing.T) {
	members := []Member{
		{ID: 1, Name: "a", ClientURLs: []string{"https://a:2379"}},
		{ID: 2, Name: "b", ClientURLs: []string{"https://b:2379"}},
		{ID: 3, Name: "c", ClientURLs: []string{"https://c:2379"}},
	}
	at := func(host string, reach Reach) Answer { return Answer{URL: "https://" + host + ":2379", Reach: reach} }
	serving := func(cluster ClusterID, member MemberID, quorum bool, list ...Member) Answer {
		a := at("b", Answered)
		a.ClusterID, a.MemberID, a.Linearizable, a.Members = cluster, member, quorum, list
		return a
	}
	led := serving(7, 2, false)
	led.Status.Leader = 3
	for name, tc := range map[string]struct {
		id      ClusterID
		answers []Answer
		want    string
	}{
		"all are down":                                     {7, nil, ""},
		"a minority that does not resolve":                 {7, []Answer{at("b", Unresolved)}, ""},
		"a majority that does not resolve":                 {7, []Answer{at("b", Unresolved), at("c", Unresolved)}, "quorum-holds"},
		"a majority at new addresses that cannot be asked": {7, []Answer{at("x", Unresolved), at("y", Blocked)}, "quorum-holds"},
		"a majority that says nothing":                     {7, []Answer{at("b", Mute), at("c", Mute)}, "quorum-holds"},
		"a majority that was not tried":                    {7, []Answer{at("b", ""), at("c", "")}, "quorum-holds"},
		"a majority without a leader":                      {7, []Answer{serving(7, 2, false), at("c", Leaderless)}, "still-running"},
		"quorum":                                           {7, []Answer{serving(7, 2, true)}, "quorum-holds"},
		"quorum through a later member":                    {7, []Answer{serving(7, 9, true)}, "quorum-holds"},
		"a snapshot's member has quorum":                   {0, []Answer{serving(7, 2, true)}, "quorum-holds"},
		"a snapshot's member is listed":                    {0, []Answer{serving(7, 9, true, members[0])}, "quorum-holds"},
		"a majority that cannot be asked":                  {7, []Answer{at("b", Blocked), at("c", Blocked)}, "quorum-holds"},
		"a majority that is slow, or hangs up":             {7, []Answer{at("b", Slow), at("c", HungUp)}, "quorum-holds"},
		"a majority that names a leader":                   {7, []Answer{led, at("c", Mute)}, "quorum-holds"},
		"a minority that cannot be asked":                  {7, []Answer{at("b", Blocked), at("c", Unreachable)}, "still-running"},
		"a member without a leader":                        {7, []Answer{serving(7, 2, false)}, "still-running"},
		"a member restarted alone":                         {7, []Answer{at("b", Mute)}, "still-running"},
		"a cluster recovered already":                      {7, []Answer{serving(8, 9, true)}, "foreign-cluster"},
		"the same, seen from its snapshot":                 {0, []Answer{serving(8, 9, true)}, "foreign-cluster"},
	} {
		obs := Observation{Answers: tc.answers}
		for _, m := range members {
			if !slices.ContainsFunc(tc.answers, func(a Answer) bool { return a.URL == m.ClientURLs[0] }) {
				obs.Answers = append(obs.Answers, at(m.Name, Unreachable))
			}
		}
		refusal, findings := Abandoned{ID: tc.id, Members: members}.Check(obs)
		var got []string
		if refusal != nil {
			got = append(got, string(refusal.Code))
		}
		for _, f := range findings {
			got = append(got, string(f.Code))
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%s: got %v, want %q", name, got, tc.want)
		}
	}
}

func TestAbandonedClusterMayLiveBehindClosedClientPorts(t *testing.T) {
	for reach, refused := range map[Reach]bool{Unreachable: false, Answered: true, Unresolved: true, Blocked: true} {
		var old Abandoned
		var obs Observation
		for i, host := range []string{"a", "b", "c"} {
			m := Member{ID: MemberID(i + 1), Name: host, ClientURLs: []string{"https://" + host + ":2379"}, PeerURLs: []string{"https://" + host + ":2380"}}
			old.Members = append(old.Members, m)
			obs.Answers = append(obs.Answers, Answer{URL: m.ClientURLs[0], Reach: Unreachable})
			obs.PeerAnswers = append(obs.PeerAnswers, PeerAnswer{URL: m.PeerURLs[0], Reach: reach})
		}
		// One of them has started a cluster of its own.
		obs.Answers[0] = Answer{URL: obs.Answers[0].URL, Reach: Answered, ClusterID: 8, MemberID: 9}
		if refusal, _ := old.Check(obs); (refusal != nil) != refused {
			t.Errorf("with peer ports that are %s, the refusal is %v", reach, refusal)
		}
	}
}
