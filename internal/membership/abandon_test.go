package membership

import (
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
		"all are down":                         {7, []Answer{at("a", Unreachable), at("b", Unresolved)}, ""},
		"quorum":                               {7, []Answer{serving(7, 2, true)}, "quorum-holds"},
		"quorum through a later member":        {7, []Answer{serving(7, 9, true)}, "quorum-holds"},
		"a snapshot's member has quorum":       {0, []Answer{serving(7, 2, true)}, "quorum-holds"},
		"a snapshot's member is listed":        {0, []Answer{serving(7, 9, true, members[0])}, "quorum-holds"},
		"a majority that cannot be asked":      {7, []Answer{at("b", Blocked), at("c", Blocked)}, "quorum-holds"},
		"a majority that is slow, or hangs up": {7, []Answer{at("b", Slow), at("c", HungUp)}, "quorum-holds"},
		"a majority that names a leader":       {7, []Answer{led, at("c", Mute)}, "quorum-holds"},
		"a minority that cannot be asked":      {7, []Answer{at("b", Blocked), at("c", Unreachable)}, "still-running"},
		"a member without a leader":            {7, []Answer{serving(7, 2, false)}, "still-running"},
		"a member restarted alone":             {7, []Answer{at("b", Mute)}, "still-running"},
		"a cluster recovered already":          {7, []Answer{serving(8, 9, true)}, "foreign-cluster"},
		"the same, seen from its snapshot":     {0, []Answer{serving(8, 9, true)}, "foreign-cluster"},
	} {
		refusal, findings := Abandoned{ID: tc.id, Members: members}.Check(Observation{Answers: tc.answers})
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
