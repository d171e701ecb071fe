package kops

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func compare(t fataler, from, to string) *Edit {
	t.Helper()
	e, err := Compare(load(t, from), load(t, to))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func summaries(stages []Stage) string {
	var all []string
	for _, s := range stages {
		all = append(all, s.Summary())
	}
	return strings.Join(all, "; ")
}

func TestEdits(t *testing.T) {
	m := func(seats string) string { return manifests(strings.Fields(seats)...) }
	const three, five = "a:a:x b:b:y c:c:z", "a:a:x b:b:y c:c:z d:d:v e:e:w"
	cilium := func(text string) string {
		return strings.Replace(text, "---", "  - {name: cilium, etcdMembers: *members}\n---", 1)
	}
	fiveZones, threeZones := fixture(t, "five-zones.yaml"), fixture(t, "three-zones.yaml")
	clusterOnly, _, _ := strings.Cut(fiveZones, "---")
	for name, c := range map[string]struct {
		from, to string
		safe     bool
		// want is the stages, or part of the reason why there are none.
		want string
	}{
		"reordered":          {m(three), m("c:c:z a:a:x b:b:y"), true, "no change to the members"},
		"grow":               {m(three), m(five), true, "add d (v) and e (w)"},
		"new cluster":        {m(three), cilium(m(five)), true, "add d (v) and e (w)"},
		"shrink":             {m(five), m(three), false, "drop d (v) and e (w)"},
		"shrink to one":      {m(five), m("a:a:x"), false, "drop b (y) and c (z); drop d (v) and e (w)"},
		"swap":               {m(three), m("a:a:x b:b:y d:d:z"), false, "replace c (z) with d (z)"},
		"rezone":             {m(three), m("a:a:x b:b:y c:c:w"), false, "replace c (z) with c (w)"},
		"rename":             {m(three), m("a:a:x b:b:y d:c:z"), false, "replace c (z) with c (z)"},
		"encrypt":            {m(three), strings.Replace(m(three), "name: c,", "name: c, encryptedVolume: true,", 1), false, "replace c (z) with c (z)"},
		"one to others":      {m("d:d:v"), m(three), false, "add a (x) and b (y); replace d (v) with c (z)"},
		"others to one":      {m(three), m("d:d:v"), false, "replace a (x) with d (v); drop b (y) and c (z)"},
		"groups gone":        {m("a:a:x b:b:y c:c:z d:d:- e:e:-"), m("a:a:x b:b:y f:f:z"), false, "drop d and e; replace c (z) with f (z)"},
		"groups only":        {m(five), m("a:a:x b:b:y c:c:z d:d:- e:e:-"), false, "Instance group d is not in the input"},
		"even":               {m(five), m(three + " d:d:v"), false, "only an odd number"},
		"from even":          {m(three + " d:d:v"), m(three), false, "kops never accepted it"},
		"regroup":            {m(three), m("a:a:x b:b:y c:d:z"), false, "moves from group c to d"},
		"only member":        {m("a:a:x"), m("b:b:x"), false, "grow to three members"},
		"cluster dropped":    {cilium(m(three)), m(three), false, "drops the etcd cluster cilium"},
		"two separate edits": {m(five), cilium(m(three)), false, "do this in two separate edits"},
		"cidr reused":        {fiveZones, strings.Replace(threeZones, "10.4.3.0", "10.4.5.0", 1), false, "overlaps us-east-1e"},
		"old has no groups":  {clusterOnly, threeZones, false, "the old manifests do not define it"},
	} {
		t.Run(name, func(t *testing.T) {
			e := compare(t, c.from, c.to)
			stages, err := e.Stages()
			if e.Safe() != c.safe || err == nil && summaries(stages) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("safe: %v, stages: %s, error: %v", e.Safe(), summaries(stages), err)
			}
		})
	}
}

func TestZoneMoveKeepsEverythingElse(t *testing.T) {
	to := fixture(t, "three-zones.yaml")
	stages, err := compare(t, fixture(t, "five-zones.yaml"), to).Stages()
	if err != nil || len(stages) != 2 {
		t.Fatal(summaries(stages), err)
	}
	if diff := cmp.Diff(to, string(stages[1].YAML)); diff != "" {
		t.Errorf("the last stage is not the new manifest:\n%s", diff)
	}
	first := string(stages[0].YAML)
	for line := range strings.Lines(to) {
		if !strings.Contains(line, "b-2") && !strings.Contains(first, line) {
			t.Errorf("the first stage lacks %q", line)
		}
	}
	if !strings.Contains(first, "cidr: 10.4.5.0/24") || strings.Contains(first, "us-east-1d") || strings.Contains(first, "b-2") {
		t.Errorf("the first stage should have e with its subnet, and neither d nor b-2:\n%s", first)
	}
}

// checkStages holds a series of stages to the rules of kops and of etcd-manager,
// on the evidence of the written files alone.
func checkStages(t fataler, e *Edit, stages []Stage) {
	t.Helper()
	before := e.Old
	for _, s := range stages {
		after := load(t, string(s.YAML))
		was, now := strings.Fields(seats(before)), strings.Fields(seats(after))
		kept := len(slices.DeleteFunc(slices.Clone(was), func(seat string) bool { return !slices.Contains(now, seat) }))
		if change := fmt.Sprint(len(was)-kept, len(now)-kept); len(now)%2 == 0 || kept == 0 || !slices.Contains([]string{"0 0", "1 1", "2 0", "0 2"}, change) {
			t.Fatal(s.File, " goes from ", was, " to ", now)
		}
		before = after
	}
	if !slices.EqualFunc(before.objects, e.New.objects, func(a, b object) bool {
		return a.kind() == "Cluster" && sameValue(a.root, b.root) || sameValue(a.root, labelled(b.root, e.New.Name))
	}) {
		t.Fatal("the last stage is not the new manifest")
	}
}

func TestAnyEditIsStagedByTheRules(t *testing.T) {
	layout := rapid.Custom(func(t *rapid.T) string {
		var seats []string
		for _, g := range rapid.Permutation(strings.Split("abcdefghi", "")).Draw(t, "groups")[:2*rapid.IntRange(0, 3).Draw(t, "pairs")+1] {
			seats = append(seats, g+rapid.SampledFrom([]string{"", "", "2"}).Draw(t, "name")+":"+g+":"+rapid.SampledFrom([]string{"x", "x", "y", "z"}).Draw(t, "zone"))
		}
		return manifests(seats...)
	})
	rapid.Check(t, func(t *rapid.T) {
		e := compare(t, layout.Draw(t, "old"), layout.Draw(t, "new"))
		stages, err := e.Stages()
		if err != nil {
			if len(e.Old.Groups)+len(e.New.Groups) > 2 {
				t.Fatal(err)
			}
			return
		}
		checkStages(t, e, stages)
	})
}

func TestTasksKeepTheOrder(t *testing.T) {
	stages, err := compare(t, manifests("a:a:x", "b:b:y", "c:c:z"), manifests("a:a:x", "b:b:y", "c:c:w")).Stages()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, task := range stages[0].Tasks("my stages") {
		if task.Target != Terraform {
			got = append(got, task.Commands...)
		}
	}
	want := []string{
		"quorate remove etcd-c etcd-events-c --ignore-not-found -f 'my stages/01.yaml'",
		"quorate check destroy c --platform kops && kops delete instancegroup c --name k.test --yes",
		"kubectl wait node --for delete --timeout 15m -l kops.k8s.io/instancegroup=c",
		"sleep 90",
		"kops replace --force -f 'my stages/01.yaml'",
		"kops update cluster --name k.test --yes",
		"kops validate cluster --name k.test --wait 15m",
		"quorate status -f 'my stages/01.yaml'",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWriteStagesReplacesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "stages")
	stages := []Stage{{File: "01.yaml", YAML: []byte("one")}, {File: "02.yaml", YAML: []byte("two")}}
	for range 2 {
		if err := WriteStages(dir, stages); err != nil {
			t.Fatal(err)
		}
	}
	for _, other := range [][]Stage{stages[:1], {{File: "01.yaml", YAML: []byte("other")}, stages[1]}} {
		if err := WriteStages(dir, other); err == nil {
			t.Error("stages of two edits share a folder")
		}
	}
	if data, err := os.ReadFile(filepath.Join(dir, "01.yaml")); string(data) != "one" {
		t.Error(string(data), err)
	}
}

func FuzzStages(f *testing.F) {
	f.Add(fixture(f, "five-zones.yaml"), fixture(f, "three-zones.yaml"))
	f.Add(manifests("a:a:x", "b:b:y", "c:c:-"), manifests("a:a:y", "d:b:y", "e:e:z", "f:f:z", "g:g:x"))
	f.Fuzz(func(t *testing.T, oldText, newText string) {
		from, errOld := Load(strings.NewReader(oldText), "-")
		to, errNew := Load(strings.NewReader(newText), "-")
		if errOld != nil || errNew != nil {
			return
		}
		e, err := Compare(from, to)
		if err != nil {
			return
		}
		stages, _ := e.Stages() // a refusal has no stages
		for _, s := range stages {
			if fault, ok := firstCritical(load(t, string(s.YAML)).Risks()); ok || len(s.Tasks("")) == 0 {
				t.Fatal(s.File, fault)
			}
		}
	})
}
