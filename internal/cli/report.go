package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/reconcile"
	"github.com/quorate-etcd/quorate/internal/render"
)

// fail reports the error that ended a command. A refusal brings its own outcome.
func (a *app) fail(err error) {
	if refusal, ok := errors.AsType[*advice.Refusal](err); ok {
		a.refuse(advice.Refusals{refusal})
		return
	}
	if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
		err = fmt.Errorf("%w. If it belongs to etcd or the control plane, use sudo", err)
	}
	if a.report.Outcome == advice.OK {
		a.report.Outcome = advice.Failed
	}
	a.report.Error = strings.TrimPrefix(a.report.Error+"; "+err.Error(), "; ")
	if errors.Is(err, errDeclined) {
		a.log.Text(0, render.Plain, "Nothing was changed.")
		return
	}
	a.log.Failure(a.report.Outcome, err)
}

// refuse reports refusals. They are results, unless the input was bad.
func (a *app) refuse(refusals advice.Refusals) {
	a.report.Outcome = advice.Worst(a.report.Outcome, refusals.Outcome())
	var errs, results advice.Refusals
	for _, r := range refusals {
		a.report.Refusals = append(a.report.Refusals, r)
		a.report.Error = strings.TrimPrefix(a.report.Error+"; "+r.Error(), "; ")
		if r.Outcome == advice.Failed || a.output == jsonOutput {
			errs = append(errs, r)
		} else {
			results = append(results, r)
		}
	}
	a.out.Refusals(results)
	a.log.Refusals(errs)
}

// note says something that is neither a finding nor a step.
func (a *app) note(tone render.Tone, text string) {
	if text != "" && !slices.Contains(a.report.Notes, text) {
		a.report.Notes = append(a.report.Notes, text)
		a.out.Text(0, tone, text)
	}
}

func exitCode(outcome advice.Outcome) int {
	switch outcome {
	case advice.OK:
		return 0
	case advice.Attention:
		return 2
	case advice.Refused:
		return 3
	case advice.QuorumLost:
		return 4
	case advice.Waiting, advice.Unsettled:
		return 5
	case advice.Failed:
	}
	return 1
}

// warn shows findings that come from no view, and adds them to the report.
func (a *app) warn(screen *render.Printer, findings ...advice.Finding) {
	if len(findings) > 0 {
		a.report.Warnings = append(a.report.Warnings, findings...)
		screen.Blank()
		screen.Findings(findings)
	}
}

// record puts a result in the report, and says why it fell short if it did.
func (a *app) record(result reconcile.Result) {
	a.report.View, a.report.Steps, a.report.Outcome = result.View, result.Steps, result.Outcome
	if result.Err != nil {
		a.fail(result.Err)
	}
	a.refuse(result.Refusals)
	a.report.Outcome = result.Outcome
}

// account reports how a run ended.
func (a *app) account(result reconcile.Result) {
	a.record(result)
	a.out.Account(result)
	a.afterRemoval(result)
}

// answer reports the answer to a check.
func (a *app) answer(verdict advice.Verdict) {
	if len(verdict.Refusals) > 0 {
		a.refuse(verdict.Refusals)
		return
	}
	for _, note := range verdict.Notes {
		a.note(render.Good, "Safe: "+note)
	}
	for _, gap := range verdict.Unchecked {
		a.note(render.Warn, render.Unchecked(gap))
	}
}

// noteUnseen says what a decision was made without. status has findings for that.
func (a *app) noteUnseen(view *membership.View) {
	for _, unseen := range view.Inventory.Unseen {
		a.note(render.Warn, "Only etcd was checked: "+unseen+".")
	}
}
