package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/planner/plannertest"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// running returns a view of three healthy members, and complete evidence with nothing amiss.
func running(t *testing.T, versions string) (*membership.View, planner.Upgrade) {
	view := plannertest.Parse(t, "cluster main: cp-1, cp-2, cp-3").Look(nil)
	u := planner.Upgrade{
		Stores: map[membership.MemberRef]planner.Store{}, Flags: map[membership.MemberRef]planner.Reading[[]string]{},
		Auth: map[string]planner.Reading[bool]{"main": {Read: true}},
	}
	members, each := view.Clusters[0].Members, strings.Fields(versions)
	for i, m := range members {
		m.Status.Version = each[min(i, len(each)-1)]
		u.Stores[m.Ref()] = planner.Store{Read: true, Value: seq.Map(members, func(m *membership.MemberState) membership.Member { return m.Member })}
		u.Flags[m.Ref()] = planner.Reading[[]string]{Read: true, Value: []string{"name", "data-dir"}}
	}
	return view, u
}

func TestUpgrade(t *testing.T) {
	type change func(*membership.MemberState, planner.Upgrade)
	flag := func(name string) change {
		return func(m *membership.MemberState, u planner.Upgrade) {
			u.Flags[m.Ref()] = planner.Reading[[]string]{Read: true, Value: []string{name}}
		}
	}
	stored := func(edit func([]membership.Member) []membership.Member) change {
		return func(m *membership.MemberState, u planner.Upgrade) {
			u.Stores[m.Ref()] = planner.Store{Read: true, Value: edit(u.Stores[m.Ref()].Value)}
		}
	}
	zombie := stored(func(list []membership.Member) []membership.Member { return append(list, membership.Member{ID: 7}) })
	for i, c := range []struct {
		from, to string
		change   change
		want     string
	}{
		{"3.5.32", "3.6.17", nil, ""},
		{"3.5.21", "v3.5.36-0", nil, ""},
		{"3.6.17", "3.6.12", nil, ""},
		{"3.5.36 3.6.17", "3.6.17", nil, ""},
		{"3.6.11", "3.7.0", nil, ""},
		{"3.5.31 3.5.36", "3.6.17", nil, "patch-too-old"},
		{"3.6.10", "3.7.4", nil, "patch-too-old"},
		{"3.5.36 3.6.17", "3.7.4", nil, "skips-minor-version"},
		{"3.5.21", "3.7.4", nil, "skips-minor-version patch-too-old"},
		{"3.6.17", "3.5.36", nil, "downgrade"},
		{"3.7.4", "3.8.0", nil, "unknown-version"},
		{"3.7.4", "4.7.4", nil, "unknown-version"},
		{"3.3.27", "3.4.42", nil, "unknown-version"},
		{"garbled 3.7.4", "3.7.4", nil, "unknown-version"},
		{"3.6.17", "3.7.4", func(m *membership.MemberState, _ planner.Upgrade) { m.Health = membership.Down }, "not-all-healthy"},
		{"3.6.17", "3.7.4", func(m *membership.MemberState, _ planner.Upgrade) { m.Status.DowngradeTo = "3.5.0" }, "downgrade-in-progress"},
		{"3.6.17", "3.7.4", func(m *membership.MemberState, _ planner.Upgrade) { m.Status.StorageVersion = "3.5.0" }, "upgrade-in-progress"},
		{"3.6.17", "3.7.4", func(m *membership.MemberState, _ planner.Upgrade) {
			m.Cluster.Alarms = []membership.Alarm{{Type: membership.NoSpace}}
		}, "alarm-nospace"},
		{"3.4.42", "3.5.36", nil, ""},
		{"3.4.42", "3.5.36", func(_ *membership.MemberState, u planner.Upgrade) { clear(u.Auth) }, "upgrade-unverified"},
		{"3.4.42", "3.5.36", func(_ *membership.MemberState, u planner.Upgrade) {
			u.Auth["main"] = planner.Reading[bool]{Read: true, Value: true}
		}, "auth-blocks-upgrade"},
		{"3.5.36", "3.6.17", zombie, "member-stores-differ"},
		{"3.5.36", "3.5.36", zombie, ""},
		{"3.5.36", "3.6.17", stored(func(list []membership.Member) []membership.Member { return list[1:] }), "member-stores-differ"},
		{"3.5.36", "3.6.17", stored(func(list []membership.Member) []membership.Member { list[1].Learner = true; return list }), "member-stores-differ"},
		{"3.5.36", "3.6.17", func(m *membership.MemberState, u planner.Upgrade) { delete(u.Stores, m.Ref()) }, "upgrade-unverified"},
		{"3.5.36", "3.6.17", flag("enable-v2"), "removed-flags"},
		{"3.5.36", "3.6.17", flag("proxy-dial-timeout"), "removed-flags"},
		{"3.5.36", "3.6.17", flag("experimental-initial-corrupt-check"), ""},
		{"3.6.17", "3.7.4", flag("experimental-initial-corrupt-check"), "removed-flags"},
	} {
		view, u := running(t, c.from)
		var err error
		if u.To, err = planner.ParseRelease(c.to); err != nil {
			t.Fatal(err)
		}
		if c.change != nil {
			c.change(view.Clusters[0].Members[0], u)
		}
		verdict := advice.ExplainUpgrade(view, u)
		got := seq.Join(verdict.Refusals, " ", func(r *advice.Refusal) string { return string(r.Code) })
		if got != c.want || len(verdict.Unchecked) > 0 || strings.Contains(fmt.Sprint(verdict), "%!") {
			t.Errorf("case %d, from %s to %s: want %q, got %+v", i, c.from, c.to, c.want, verdict)
		}
	}
}

func TestNoUpgradeWhileAMemberIsReserved(t *testing.T) {
	view := plannertest.Parse(t, "cluster main: cp-1, cp-2 reserved=running, cp-3").Look(nil)
	for _, m := range view.Clusters[0].Members {
		m.Status.Version = "3.6.12"
	}
	verdict := advice.ExplainUpgrade(view, planner.Upgrade{To: planner.Release{Major: 3, Minor: 6, Patch: 17}})
	if r := verdict.Refusals; len(r) != 1 || r[0].Code != advice.CodeNotAllHealthy || !strings.Contains(fmt.Sprint(*r[0]), "cp-2 is reserved") {
		t.Errorf("got %+v", r)
	}
}

func TestFlagsThatWereNotReadAreNamedBesideTheYes(t *testing.T) {
	view, u := running(t, "3.6.17")
	u.To, u.Flags = planner.Release{Major: 3, Minor: 7}, nil
	if verdict := advice.ExplainUpgrade(view, u); len(verdict.Refusals) > 0 || len(verdict.Unchecked) != 1 || !strings.Contains(verdict.Unchecked[0], "cp-1, cp-2, cp-3") {
		t.Errorf("got %+v", verdict)
	}
}

// Each of these findings has a check that says yes, and only withdrawn releases fail status.
func TestVersionFindings(t *testing.T) {
	for versions, want := range map[string]string{
		"3.7.4":         "ok",
		"3.6.9":         "ok",
		"3.6.4":         "ok known-faults 3.6.9",
		"3.5.21 3.5.36": "ok mixed-versions 3.5.36 known-faults 3.5.28",
		"3.5.36 3.6.17": "ok mixed-versions 3.6.17",
		"3.5.2":         "attention known-faults 3.5.28",
	} {
		view, u := running(t, versions)
		got := []string{string(advice.Status(view))}
		for _, f := range advice.Findings(view) {
			to := strings.TrimPrefix(f.Remedy.Commands[0], "quorate check upgrade ")
			if u.To, _ = planner.ParseRelease(to); len(advice.ExplainUpgrade(view, u).Refusals) > 0 {
				t.Errorf("%s: %s is refused", versions, f.Remedy.Commands[0])
			}
			got = append(got, string(f.Code), to)
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %v, want %s", versions, got, want)
		}
	}
}
