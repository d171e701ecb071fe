package planner_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/deletion"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/planner/plannertest"
	"github.com/quorate-etcd/quorate/internal/seq"
)

var rewrite = flag.Bool("rewrite", false, "replace the expected output in testdata with the actual output")

// TestScenarios runs the files that testdata/README.md describes.
func TestScenarios(t *testing.T) {
	for _, path := range scenarioFiles(t) {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			var s scenario
			blocks, line := strings.Split(strings.TrimSpace(readFile(t, path)), "\n\n"), 1
			for i, block := range blocks {
				input, want, isQuestion := strings.Cut(block, "\n----")
				if lines := statements(input); !isQuestion {
					s.set(t, lines)
				} else if got := s.ask(t, strings.Join(lines, " ")); *rewrite {
					blocks[i] = input + "\n----\n" + got
				} else if want = strings.TrimPrefix(want, "\n"); got != want {
					t.Errorf("%s:%d:\n%s\n---- got\n%s\n---- want\n%s", path, line, input, got, want)
				}
				line += strings.Count(block, "\n") + 2
			}
			if *rewrite {
				if err := os.WriteFile(path, []byte(strings.Join(blocks, "\n\n")+"\n"), 0o600); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

func scenarioFiles(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	return paths
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// statements drops comments and joins each indented line to the one before.
func statements(block string) []string {
	lines := strings.Split(strings.ReplaceAll(block, "\n ", " "), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" || line[0] == '#' })
}

// scenario is what one block of a file leaves for the next.
type scenario struct {
	inventory, clusters []string
	world               *plannertest.World
	view                *membership.View
	absences            planner.Absences
	// last is the latest plan that was not itself asked with "confirmed".
	last planner.Plan
}

func (s *scenario) set(t *testing.T, lines []string) {
	t.Helper()
	if len(lines) == 0 {
		return
	}
	if strings.HasPrefix(lines[0], "inventory") {
		s.inventory, lines = lines[:1], lines[1:]
	}
	if len(lines) > 0 {
		s.clusters = lines
	}
	s.world = plannertest.Parse(t, slices.Concat(s.inventory, s.clusters)...)
	s.view = s.world.Look(nil)
	s.absences = s.absences.After(s.view)
}

func (s *scenario) ask(t *testing.T, question string) string {
	t.Helper()
	var out output
	words := plannertest.SplitWords(t, question)
	switch verb := words.Next(); verb {
	case "members":
		out.members(s.view)
	case "findings":
		out.findings(advice.Findings(s.view))
		out.line("=> %s", advice.Status(s.view))
	case "check-stop":
		outage := planner.Outage{Zone: words.Value("zone"), MinTolerance: words.Int("min-tolerance"), Advisory: !words.Flag("acts")}
		outage.Machines = words.Rest()
		check := planner.Check(outage.Check)
		view := s.world.Look(check.Concern)
		verdict := check(view)
		for _, step := range verdict.HandOvers {
			if !outage.Advisory {
				out.line("first %s: %s", step, advice.Reason(step))
			}
		}
		out.verdict(advice.ExplainStop(view, verdict))
	case "reserve":
		claim := planner.Claim{Holder: "me", For: time.Hour, UntilReleased: words.Flag("until-released"), MinTolerance: words.Int("min-tolerance")}
		claim.Machine = words.Next()
		out.claim(s.world.Look(planner.Check(claim.Check).Concern), claim)
	case "release":
		holder := words.Value("holder")
		holdings, refusals := planner.ToRelease(s.view, words.Next(), holder)
		for _, h := range holdings {
			out.line("%s in %s, through %s", h.Key, h.In.Spec.Name, h.Via)
		}
		out.refusals(advice.ExplainAll(s.view, refusals))
	case "drains":
		guards := map[string]planner.Guard{}
		for _, machine := range s.view.Machines() {
			guards[machine.Name] = planner.GuardRunning
		}
		guards[words.Value("starting")], guards[words.Value("none")] = planner.GuardStarting, 0
		view := s.world.Look(func(v *membership.View) membership.Concern { return membership.Concern{Losing: planner.Cordoned(v)} })
		out.drains(view, planner.PlanDrains(view, guards, !words.Flag("off")))
	case "wait":
		out.line("waits for %s", cmp.Or(advice.NotReady(s.view, planner.Ready(s.view, nil, words.Rest())), "nothing"))
	case "snapshot":
		if source, refusal := planner.SnapshotSource(s.view.Clusters[0]); refusal != nil {
			out.line("%v", advice.SnapshotError(refusal))
		} else {
			out.line("from %s", source.MemberID)
		}
	case "backup":
		if source, refusal := planner.BackupSource(s.view.Clusters[0]); refusal != nil {
			out.line("%v", advice.BackupRefusal(refusal))
		} else {
			out.line("from %s", source.MemberID)
		}
	case "check-destroy":
		out.verdict(advice.ExplainDestroy(s.view, deletion.Check(s.view, words.Rest())))
	case "schedule":
		req := s.request(t, "plan", words)
		view := s.world.Look(func(v *membership.View) membership.Concern { return new(deletion.NewSchedule(v, req)).Concern() })
		out.schedule(view, deletion.NewSchedule(view, req))
	default:
		confirmed, routes := words.Flag("confirmed"), words.Flag("routes")
		req := s.request(t, verb, words)
		if confirmed {
			req.Confirmed = &s.last
		}
		view := s.world.Look(req.Concern)
		plan := planner.Make(view, req)
		if !confirmed {
			s.last = plan
		}
		out.plan(view, plan, routes)
	}
	words.End()
	return out.String()
}

func (s *scenario) request(t *testing.T, verb string, words *plannertest.Words) planner.Request {
	t.Helper()
	req := planner.Request{
		Goal: planner.Goal{Clusters: strings.Fields(words.Value("cluster")), AddOnly: words.Flag("add-only")},
		Policy: planner.Policy{
			MinTolerance: words.Int("min-tolerance"), IgnoreNotFound: words.Flag("ignore-not-found"), ReplaceAll: words.Flag("replace-all"),
			AllowDowntime: words.Flag("allow-downtime"), NoLock: words.Flag("no-lock"), DeadAfter: words.Duration("dead-after"), Exact: words.Flag("exact"),
		},
		Progress: planner.Progress{Absences: s.absences},
	}
	req.Unattended = req.DeadAfter > 0
	if member := words.Hex("data"); member != 0 {
		cluster := cmp.Or(membership.ClusterID(words.Hex("data-cluster")), s.view.Clusters[0].ID)
		req.Data = &planner.DataDir{Path: "/var/lib/etcd", ClusterID: cluster, MemberID: membership.MemberID(member)}
	}
	switch verb {
	case "plan":
	case "remove", "replace", "restart", "defrag":
		req.Compact, req.Routine = words.Flag("compact"), words.Flag("routine")
		req.ByCommand = words.Flag("by-command")
		req.Kind, req.Targets = planner.GoalKind(verb), words.Rest()
	case "leave", "join":
		req.Kind, req.Self.Name = planner.GoalKind(verb), words.Next()
		req.Self.PeerURLs = words.Rest()
	default:
		t.Fatalf("unknown question %q", verb)
	}
	return req
}

// output is an answer in the making.
type output struct{ lines []string }

func (o *output) String() string { return strings.Join(o.lines, "\n") }

func (o *output) line(format string, args ...any) {
	o.lines = append(o.lines, strings.TrimRight(fmt.Sprintf(format, args...), " "))
}

func (o *output) members(v *membership.View) {
	for _, c := range v.Clusters {
		o.line("%s: %s, %s", c.Spec.Name, c.QuorumState, tally(c.Tally()))
		for _, m := range c.Members {
			text := fmt.Sprintf("  %s %s %s", m.ID, m.Label(), m.Health)
			if m.Learner {
				text += " learner"
			} else if m == c.Leader {
				text += " leader"
			}
			if m.Reserved() {
				text += " reserved"
			}
			if m.Machine != nil {
				text += " on " + m.Machine.Name
			}
			for _, aside := range []string{m.Detail, m.Ambiguity} {
				if aside != "" {
					text += " (" + aside + ")"
				}
			}
			o.line("%s", text)
		}
	}
}

func tally(t membership.Tally) string { return fmt.Sprintf("%d/%d healthy", t.Healthy, t.Voters) }

func (o *output) findings(findings []advice.Finding) {
	for _, f := range findings {
		o.line("%s %s: %s", f.Severity, f.Code, f.Message)
		o.line("  %s", f.Remedy)
	}
}

func (o *output) refusals(refusals advice.Refusals) {
	for _, r := range refusals {
		o.line("%s: %s", r.Code, r.Summary)
		for _, detail := range r.Details {
			o.line("  %s", detail)
		}
		o.line("  %s", r.Remedy)
	}
	o.line("=> %s", refusals.Outcome())
}

func (o *output) verdict(verdict advice.Verdict) {
	o.lines = append(o.lines, verdict.Notes...)
	if len(verdict.Refusals) == 0 {
		o.unchecked(verdict.Unchecked)
	}
	o.refusals(verdict.Refusals)
}

func (o *output) claim(view *membership.View, claim planner.Claim) {
	verdict := claim.Check(view)
	for _, step := range verdict.HandOvers {
		o.line("first %s: %s", step, advice.Reason(step))
	}
	for _, c := range view.Clusters {
		if len(verdict.Refusals) == 0 {
			r := claim.Reservation(c)
			o.line("%s (member %q) is %s in %s. %s", r.Machine, r.Member, advice.Tenure(r), c.Spec.Name, advice.Ending(r))
		}
	}
	if claim.Obstacle(view) != nil {
		o.line("worth waiting")
	}
	o.verdict(advice.ExplainStop(view, verdict))
}

func (o *output) drains(view *membership.View, d planner.Drains) {
	o.line("guarded: %s", seq.Join(d.Guarded, " ", func(m *membership.Machine) string { return m.Name }))
	if d.Next != nil {
		o.line("next: %s", d.Next.Machine)
	}
	for _, held := range d.Held {
		o.line("%s waits: %s", held.Machine.Name, advice.Explain(view, held.Refusal).Finding().Message)
	}
	for _, h := range d.Renew {
		o.line("renew %s", h.Machine)
	}
	for _, h := range d.Release {
		o.line("release %s", h.Machine)
	}
	if d.Pending {
		o.line("look again soon")
	}
}

func (o *output) unchecked(gaps []string) {
	for _, gap := range gaps {
		o.line("not checked: %s", gap)
	}
}

func (o *output) plan(view *membership.View, plan planner.Plan, routes bool) {
	words := advice.ExplainPlan(view, plan)
	for i, step := range plan.Steps {
		fragile := ""
		if len(step.FragileZones) > 0 {
			fragile = ", needs zone " + strings.Join(step.FragileZones, " ")
		}
		o.line("%s: %s [%s%s]", step, advice.Reason(step), tally(step.After), fragile)
		if i > 0 {
			continue
		}
		if step.Waits() {
			o.line("  waits for %s", advice.Awaited(step))
		}
		if step.Settings != nil {
			for _, setting := range step.Settings.List() {
				o.line("  %s=%s", setting.Variable(), setting.Value)
			}
		}
		if routes {
			o.line("  sent through %v; lock held through %s", step.Via, plan.Routes[step.Cluster])
		}
	}
	o.unchecked(words.Unchecked)
	for _, w := range words.Warnings {
		o.line("%s %s: %s", w.Severity, w.Code, w.Message)
	}
	if words.Note != "" {
		o.line("%s", words.Note)
	}
	o.refusals(words.Refusals)
}

func (o *output) schedule(view *membership.View, schedule deletion.Schedule) {
	for _, step := range schedule.Plan.Steps {
		o.line("%s [%s]", step, tally(step.After))
	}
	for _, d := range schedule.Departures {
		switch {
		case d.Refusal != nil:
			r := advice.Explain(view, d.Refusal)
			o.line("%s: %s, %s: %s", d.Machine.Name, d.Action, r.Code, r.Summary)
		case d.Awaits != nil:
			o.line("%s: %s, %s", d.Machine.Name, d.Action, advice.Held(view, d))
		default:
			o.line("%s: %s", d.Machine.Name, d.Action)
		}
	}
	if len(o.lines) == 0 {
		o.line("nothing")
	}
}
