package kops

import (
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/kops/terraform"
)

// observe returns a healthy control plane of k.test. Each of members lists one
// cluster's, in the order main, events. A name that starts with ? is unstarted.
func observe(machines []membership.Machine, members ...string) *membership.View {
	inv := membership.Inventory{Machines: machines}
	if machines != nil {
		inv.Source = membership.Observed
	}
	var observations []membership.Observation
	for i, names := range members {
		cluster := clusterNames()[i]
		var list []membership.Member
		for j, name := range strings.Fields(names) {
			name, unstarted := strings.CutPrefix(name, "?")
			m := membership.Member{ID: membership.MemberID(0x1000*(i+1) + j), Name: MemberName(cluster, name)}
			if strings.HasPrefix(name, "vol-") || strings.HasPrefix(name, "kops-") {
				m.Name = name
			}
			m.PeerURLs = []string{urlOf("https", m.Name+".internal.k.test", 2380+i)}
			if unstarted {
				m.Name = ""
			}
			list = append(list, m)
		}
		obs := membership.Observation{Cluster: cluster}
		for _, m := range list {
			obs.Answers = append(obs.Answers, membership.Answer{
				URL: m.PeerURLs[0], For: []membership.MemberID{m.ID}, Reach: membership.Answered, Linearizable: true,
				ClusterID: membership.ClusterID(i + 1), MemberID: m.ID, Members: list, Status: membership.Status{Leader: list[0].ID},
			})
		}
		inv.Clusters = append(inv.Clusters, membership.ClusterSpec{Name: cluster, Naming: membership.Naming{Prefix: MemberName(cluster, "")}})
		observations = append(observations, obs)
	}
	return membership.Assess(inv, observations)
}

// planOf returns a plan for seats of the form MEMBER:GROUP:ZONE that deletes the
// doomed groups, and the doomed volumes, which are called CLUSTER/MEMBER.
func planOf(seats, doomed string) *terraform.Plan {
	plan := &terraform.Plan{}
	for seat := range strings.FieldsSeq(seats) {
		f := strings.Split(seat, ":")
		resource := func(address string) terraform.Resource {
			r := terraform.Resource{Address: address, Owner: "k.test", Zone: f[2]}
			if slices.Contains(strings.Fields(doomed), address) {
				r.Fate = terraform.Deleted
			}
			return r
		}
		plan.Groups = append(plan.Groups, terraform.Group{Resource: resource(f[1]), Name: f[1]})
		for _, cluster := range clusterNames()[:2] {
			plan.Volumes = append(plan.Volumes, terraform.Volume{Resource: resource(cluster + "/" + f[0]), Cluster: cluster, Member: f[0]})
		}
	}
	return plan
}

func TestCheckPlan(t *testing.T) {
	const (
		usual    = "a:master-east-1a: b:master-east-1b: c:master-east-1c:"
		numbered = "etcd-1:cp-1: etcd-11:cp-11: etcd-2:cp-2:"
		zoned    = "a:red:x b:green:y c:blue:z"
		opaque   = "a:red: b:green: c:blue:"
	)
	all, withoutC := observe(nil, "a b c", "a b c"), observe(nil, "a b", "a b")
	other := planOf(usual, "main/c")
	for i := range other.Volumes {
		other.Volumes[i].Owner = "staging.test"
	}
	other.Groups = nil
	holding := func(node, group, member string) membership.Machine {
		return membership.Machine{Name: node, Aliases: []string{group}, Members: map[string]membership.MemberSpec{"main": {MemberName: "etcd-" + member}}}
	}
	crossed := observe([]membership.Machine{holding("i-1", "master-east-1a", "a"), holding("i-2", "master-east-1b", "c"), holding("i-3", "master-east-1c", "b")}, "a b")

	stale := membership.Machine{Name: "i-0", Aliases: []string{"master-east-1a"}}
	replaced := observe([]membership.Machine{stale, holding("i-1", "master-east-1a", "a"), holding("i-2", "master-east-1b", "b")}, "a b")
	renamed := planOf(opaque, "red green blue")
	for _, g := range planOf(usual, "").Groups {
		g.New = true
		renamed.Groups = append(renamed.Groups, g)
	}

	for name, c := range map[string]struct {
		plan *terraform.Plan
		view *membership.View
		want advice.Outcome
		text string
	}{
		"nothing destroyed":         {planOf(usual, ""), all, advice.OK, "destroys no etcd volume"},
		"no kops resources":         {&terraform.Plan{}, all, advice.OK, "has no etcd volume"},
		"listed volume":             {planOf(usual, "main/c"), all, advice.Refused, "volume of etcd-c,"},
		"listed group":              {planOf(usual, "master-east-1c"), all, advice.Refused, "group of etcd-c,"},
		"member gone":               {planOf(usual, "main/c events/c master-east-1c"), withoutC, advice.OK, "main/c (delete) holds no listed member"},
		"left in events":            {planOf(usual, "main/c events/c"), observe(nil, "a b", "a b c"), advice.Refused, "volume of etcd-events-c,"},
		"unstarted":                 {planOf(usual, "main/c"), observe(nil, "a b ?c", "a b"), advice.Refused, "still a member"},
		"1 is not 11":               {planOf(numbered, "cp-11"), observe(nil, "etcd-11 etcd-2"), advice.Refused, "etcd-etcd-11"},
		"11 is not 1":               {planOf(numbered, "cp-1"), observe(nil, "etcd-11 etcd-2", "etcd-11 etcd-2"), advice.OK, "This is a guess from names"},
		"group, events not reached": {planOf(usual, "master-east-1c"), observe(nil, "a b"), advice.Failed, "fits the volumes of events"},
		"by zone":                   {planOf(zoned, "blue"), all, advice.Refused, "group of etcd-c,"},
		"by zone, gone":             {planOf(zoned, "blue"), withoutC, advice.OK, ""},
		"unclear group":             {planOf(opaque, "blue"), withoutC, advice.Refused, ""},
		"group with its volumes":    {planOf(opaque, "blue main/c events/c"), withoutC, advice.Failed, "blue (delete)"},
		"more groups than those":    {planOf(opaque, "blue red main/c events/c"), withoutC, advice.Refused, ""},
		"group with two Nodes":      {planOf(usual, "master-east-1a"), replaced, advice.Refused, "group of etcd-a,"},
		"groups renamed":            {renamed, all, advice.Refused, "group of etcd-a,"},
		"another group's volume":    {planOf(usual, "master-east-1c"), crossed, advice.Refused, "group of etcd-b,"},
		"events not reached":        {planOf(usual, "main/c events/c"), observe(nil, "a b"), advice.Failed, "cannot tell"},
		"other names":               {planOf(usual, "main/c"), observe(nil, "x y z"), advice.Failed, "wrong cluster"},
		"same names elsewhere":      {other, withoutC, advice.Failed, "the plan is for staging.test"},
		"no member list":            {planOf(usual, ""), observe(nil, ""), advice.Failed, "cannot read the members"},
	} {
		t.Run(name, func(t *testing.T) {
			wantVerdict(t, CheckPlan(c.plan, c.view, nil), c.want, c.text)
		})
	}
}

func wantVerdict(t *testing.T, verdict advice.Verdict, want advice.Outcome, part string) {
	t.Helper()
	text := strings.Join(verdict.Notes, "\n")
	for _, r := range verdict.Refusals {
		text += r.Error()
	}
	if got := verdict.Refusals.Outcome(); got != want || !strings.Contains(text, part) {
		t.Errorf("want %s and %q, got %s: %s", want, part, got, text)
	}
}
