package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/deletion"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// A reason is that of an Event. Reasons are stable, and listed in docs/controller.md.
type reason string

const (
	reasonMemberRemoved reason = kube.MemberRemoved
	reasonLeaderMoved   reason = "LeaderMoved"
	reasonDefragmented  reason = "Defragmented"
	reasonRefused       reason = "Refused"
	reasonWaiting       reason = "Waiting"
	reasonFailed        reason = "Failed"
	reasonDryRun        reason = "DryRun"
	reasonHeld          reason = "Held"
	reasonHandedOver    reason = "HandedOver"
	reasonTakenBack     reason = "TakenBack"
	reasonReleased      reason = "Released"
	reasonDrainHeld     reason = "DrainHeld"
	reasonDrainAllowed  reason = "DrainAllowed"
	reasonDrainOver     reason = "DrainOver"
	reasonUnsupported   reason = "Unsupported"
)

// passingFindings come and go in every rollout, so they are only counted.
var passingFindings = []advice.Code{
	advice.CodeLeavingMember, advice.CodeMachineWithoutMember, advice.CodeEvenVoters, advice.CodeZoneRisk,
}

// findingReason turns orphan-member into OrphanMember.
func findingReason(code advice.Code) reason {
	words := strings.Split(string(code), "-")
	for i, word := range words {
		words[i] = strings.ToUpper(word[:1]) + word[1:]
	}
	return reason(strings.Join(words, ""))
}

func (w *worker) objectOf(ctx context.Context, machine *membership.Machine) *corev1.ObjectReference {
	if machine == nil {
		return w.plane.home()
	}
	return w.plane.object(ctx, machine)
}

// reportView tells of what a look found, and of what cannot be done about it.
func (w *worker) reportView(ctx context.Context, view *membership.View, schedule deletion.Schedule) {
	held := 0
	told := map[string]bool{}
	for _, d := range schedule.Departures {
		if unfinished(d) && (d.Machine.Deletion == nil || d.Machine.Deletion.Hook.Holds()) {
			held++
		}
		if d.Action != deletion.Hold {
			continue
		}
		n := notice{object: w.objectOf(ctx, d.Machine), reason: reasonHeld, message: w.holdVerb(d) + advice.Held(view, d), topic: "turn"}
		if d.Refusal != nil {
			r := advice.Explain(view, d.Refusal)
			n.warning, n.refusal, told[r.Summary] = true, r.Code, true
		}
		w.report.state(n)
	}
	w.report.tracker.observe(view, held)
	if held == 0 {
		w.heldSince = time.Time{}
	} else if w.heldSince.IsZero() {
		w.heldSince = time.Now()
	}

	findings := advice.Findings(view)
	for _, f := range findings {
		if f.Severity == advice.Info || slices.Contains(passingFindings, f.Code) {
			continue
		}
		message := f.Message + ". " + f.Remedy.String()
		if _, absent := w.absences[membership.MemberRef{Cluster: f.Cluster, ID: f.Member}]; absent && f.Code == advice.CodeOrphanMember {
			message = fmt.Sprintf("%s. It is due for removal once that has lasted %s", f.Message, w.DeadAfter)
		}
		w.report.state(notice{
			object: w.objectOf(ctx, view.Inventory.Machine(f.Machine)), warning: true, reason: findingReason(f.Code),
			message: message, topic: f.Cluster + f.Member.String(),
		})
	}
	for _, r := range advice.ExplainAll(view, schedule.Plan.Refusals) {
		found := slices.ContainsFunc(findings, func(f advice.Finding) bool { return f.Code == r.Code && f.Cluster == r.Cluster })
		if !told[r.Summary] && !found {
			w.reportRefusal(w.plane.home(), r)
		}
	}
}

// holdVerb does not claim to hold a machine that nothing of quorate's is holding.
func (w *worker) holdVerb(d deletion.Departure) string {
	switch {
	case w.DryRun:
		return "Would be held: "
	case d.Machine.Deletion != nil && !d.Machine.Deletion.Hook.Holds():
		return "Would be held if it had the hook: "
	}
	return "Held: "
}

func (w *worker) reportRefusal(object *corev1.ObjectReference, r *advice.Refusal) {
	w.report.state(notice{
		object: object, warning: true, reason: reasonRefused, message: "Refused: " + r.Error(), topic: r.Cluster + r.Member.String(), refusal: r.Code,
	})
}

func describe(step planner.Step) string {
	text := fmt.Sprintf("%s (member %s), because %s. That leaves %d of %d voters healthy, with fault tolerance %d",
		step, step.Member, advice.Reason(step), step.After.Healthy, step.After.Voters, step.After.Tolerance())
	if len(step.Unchecked) > 0 {
		text += ". Not checked: " + strings.Join(advice.Unchecked(step), "; ")
	}
	return text
}

func (w *worker) reportDryRun(ctx context.Context, view *membership.View, schedule deletion.Schedule) {
	would := func(machine *membership.Machine, topic, message string) {
		w.report.state(notice{object: w.objectOf(ctx, machine), reason: reasonDryRun, topic: topic, message: "Would " + message})
	}
	for _, step := range schedule.Plan.Steps {
		would(step.Machine, step.String(), describe(step))
	}
	for _, d := range schedule.Departures {
		switch {
		case d.Machine.Deletion == nil:
		case d.Action == deletion.HandOver:
			would(d.Machine, string(d.Action), "leave its member, which is safe to remove, to the control-plane provider")
		case d.Action == deletion.TakeBack:
			would(d.Machine, string(d.Action), "hold it again: "+advice.Held(view, d))
		case d.Action == deletion.Release:
			would(d.Machine, string(d.Action), "release it: it holds no member")
		}
	}
}

func (w *worker) reportStep(ctx context.Context, e reconcile.Event) {
	switch e.Kind {
	case reconcile.StepBegan:
		w.report.log.Info("sending a step", "step", e.Step.String(), "member", e.Step.Member.String())
	case reconcile.StepDone:
		w.report.tracker.stepped(e.Step, reconcile.Done)
		n := notice{object: w.objectOf(ctx, e.Step.Machine), reason: reasonMemberRemoved, message: "Done: " + describe(e.Step)}
		switch e.Step.Action {
		case planner.MoveLeader:
			n.reason = reasonLeaderMoved
		case planner.Defrag:
			n.reason, n.message = reasonDefragmented, "Done: "+describeDefrag(e.Step)
		case planner.Await:
			w.report.log.Info(advice.Effect(e.Step))
			return
		default:
		}
		w.report.announce(n)
	case reconcile.StepFailed:
		w.report.tracker.stepped(e.Step, reconcile.Failed)
	case reconcile.Waiting:
		w.report.log.Debug("waiting", "step", e.Step.String(), "for", e.For)
	case reconcile.LockLost:
		w.report.log.Warn("the lock was lost")
	}
}

// reportResult tells why a run that began with first stopped short. If the
// planner refused midway, the next pass says so.
func (w *worker) reportResult(ctx context.Context, result reconcile.Result, first planner.Step) {
	if i := slices.IndexFunc(result.Steps, func(r reconcile.Record) bool { return r.State != reconcile.Done && r.Action == planner.Remove }); i >= 0 {
		first = result.Steps[i].Step
	}
	object := w.objectOf(ctx, first.Machine)
	for _, r := range result.Refusals {
		if r.Code == advice.CodeNotAdmitted {
			w.reportRefusal(object, r)
		}
	}
	if result.Err == nil {
		return
	}
	n := notice{object: object, warning: true, reason: reasonFailed, message: fmt.Sprintf("Could not %s: %v", first, result.Err)}
	if result.Outcome == advice.Waiting {
		n.warning, n.reason, n.message = false, reasonWaiting, fmt.Sprintf("Yet to %s: %v", first, result.Err)
	}
	w.report.state(n)
}

// reportHook tells how an attempt to move a hook ended.
func (w *worker) reportHook(ctx context.Context, view *membership.View, d deletion.Departure, err error) {
	n := notice{object: w.objectOf(ctx, d.Machine)}
	switch {
	case err != nil && d.Action == deletion.TakeBack:
		n.warning, n.reason, n.message = true, reasonFailed, fmt.Sprintf("Could not hold it again: %v. The reason to: %s", err, advice.Held(view, d))
	case err != nil:
		n.warning, n.reason, n.message = true, reasonHeld, "Held: "+err.Error()
	case d.Action == deletion.Release:
		n.reason, n.message = reasonReleased, "Released: it holds no etcd member"
	case d.Action == deletion.HandOver:
		n.reason, n.message = reasonHandedOver, "Released to the control-plane provider, which can safely remove its member"
	default:
		n.warning, n.reason, n.message = true, reasonTakenBack, "Held again: "+advice.Held(view, d)
	}
	if err != nil {
		w.report.state(n)
	} else {
		w.report.announce(n)
	}
}
