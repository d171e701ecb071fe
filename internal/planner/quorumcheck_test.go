package planner_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/shell"
)

func TestAbandonedCheck(t *testing.T) {
	members := []membership.Member{
		{ID: 1, Name: "a", ClientURLs: []string{"https://a:2379"}},
		{ID: 2, Name: "b", ClientURLs: []string{"https://b:2379"}},
		{ID: 3, Name: "c", ClientURLs: []string{"https://c:2379"}},
	}
	at := func(host string, reach membership.Reach) membership.Answer {
		return membership.Answer{URL: "https://" + host + ":2379", Reach: reach}
	}
	serving := func(cluster membership.ClusterID, member membership.MemberID, quorum bool, list ...membership.Member) membership.Answer {
		a := at("b", membership.Answered)
		a.ClusterID, a.MemberID, a.Linearizable, a.Members = cluster, member, quorum, list
		return a
	}
	led := serving(7, 2, false)
	led.Status.Leader = 3
	for name, tc := range map[string]struct {
		id      membership.ClusterID
		answers []membership.Answer
		want    string
	}{
		"all are down":                                     {7, nil, ""},
		"a minority that does not resolve":                 {7, []membership.Answer{at("b", membership.Unresolved)}, ""},
		"a majority that does not resolve":                 {7, []membership.Answer{at("b", membership.Unresolved), at("c", membership.Unresolved)}, "quorum-holds"},
		"a majority at new addresses that cannot be asked": {7, []membership.Answer{at("x", membership.Unresolved), at("y", membership.Blocked)}, "quorum-holds"},
		"a majority that says nothing":                     {7, []membership.Answer{at("b", membership.Mute), at("c", membership.Mute)}, "quorum-holds"},
		"a majority that was not tried":                    {7, []membership.Answer{at("b", ""), at("c", "")}, "quorum-holds"},
		"a majority without a leader":                      {7, []membership.Answer{serving(7, 2, false), at("c", membership.Leaderless)}, "still-running"},
		"quorum":                                           {7, []membership.Answer{serving(7, 2, true)}, "quorum-holds"},
		"quorum through a later member":                    {7, []membership.Answer{serving(7, 9, true)}, "quorum-holds"},
		"a snapshot's member has quorum":                   {0, []membership.Answer{serving(7, 2, true)}, "quorum-holds"},
		"a snapshot's member is listed":                    {0, []membership.Answer{serving(7, 9, true, members[0])}, "quorum-holds"},
		"a majority that cannot be asked":                  {7, []membership.Answer{at("b", membership.Blocked), at("c", membership.Blocked)}, "quorum-holds"},
		"a majority that is slow, or hangs up":             {7, []membership.Answer{at("b", membership.Slow), at("c", membership.HungUp)}, "quorum-holds"},
		"a majority that names a leader":                   {7, []membership.Answer{led, at("c", membership.Mute)}, "quorum-holds"},
		"a minority that cannot be asked":                  {7, []membership.Answer{at("b", membership.Blocked), at("c", membership.Unreachable)}, "still-running"},
		"a member without a leader":                        {7, []membership.Answer{serving(7, 2, false)}, "still-running"},
		"a member restarted alone":                         {7, []membership.Answer{at("b", membership.Mute)}, "still-running"},
		"a cluster recovered already":                      {7, []membership.Answer{serving(8, 9, true)}, "foreign-cluster"},
		"the same, seen from its snapshot":                 {0, []membership.Answer{serving(8, 9, true)}, "foreign-cluster"},
	} {
		obs := membership.Observation{Answers: tc.answers}
		for _, m := range members {
			if !slices.ContainsFunc(tc.answers, func(a membership.Answer) bool { return a.URL == m.ClientURLs[0] }) {
				obs.Answers = append(obs.Answers, at(m.Name, membership.Unreachable))
			}
		}
		refusal, findings := advice.ExplainQuorumCheck(planner.Abandoned{ID: tc.id, Members: members}.Check(obs), shell.Invocation{})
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
	for reach, refused := range map[membership.Reach]bool{membership.Unreachable: false, membership.Answered: true, membership.Unresolved: true, membership.Blocked: true} {
		var old planner.Abandoned
		var obs membership.Observation
		for i, host := range []string{"a", "b", "c"} {
			m := membership.Member{ID: membership.MemberID(i + 1), Name: host, ClientURLs: []string{"https://" + host + ":2379"}, PeerURLs: []string{"https://" + host + ":2380"}}
			old.Members = append(old.Members, m)
			obs.Answers = append(obs.Answers, membership.Answer{URL: m.ClientURLs[0], Reach: membership.Unreachable})
			obs.PeerAnswers = append(obs.PeerAnswers, membership.PeerAnswer{URL: m.PeerURLs[0], Reach: reach})
		}
		// One of them has started a cluster of its own.
		obs.Answers[0] = membership.Answer{URL: obs.Answers[0].URL, Reach: membership.Answered, ClusterID: 8, MemberID: 9}
		if refusal := old.Check(obs).Majority; (refusal != nil) != refused {
			t.Errorf("with peer ports that are %s, the refusal is %v", reach, refusal)
		}
	}
}
