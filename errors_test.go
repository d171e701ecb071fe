package quorate

import (
	"context"
	"errors"
	"regexp"
	"testing"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/planner/plannertest"
	"github.com/quorate-etcd/quorate/internal/reconcile"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// Package reconcile tests which runs end in which outcome.
func TestEachOutcomeHasItsError(t *testing.T) {
	for outcome, want := range map[advice.Outcome]error{advice.Waiting: ErrWaiting, advice.Unsettled: ErrUnknown, advice.Failed: nil} {
		err := resultError(reconcile.Result{Outcome: outcome, Err: context.Canceled})
		for _, kind := range []error{ErrWaiting, ErrUnknown, ErrNoQuorum} {
			if errors.Is(err, kind) != errors.Is(kind, want) || !errors.Is(err, context.Canceled) {
				t.Errorf("%s gives %q, which is wrong about %q", outcome, err, kind)
			}
		}
	}
}

func TestNoRefusalAsksForAFlag(t *testing.T) {
	flag := regexp.MustCompile(`--(min-tolerance|no-lock|ignore-not-found|probe-timeout|user|cacert|cert|key)\b|-- COMMAND|same command`)
	for _, alarm := range []string{"", "nospace=1"} {
		w := plannertest.Parse(t, "inventory declared: cp-1, cp-2, cp-3, cp-4", "cluster main locked=another "+alarm+": cp-1 missing=5, cp-2, cp-3, cp-4 reborn, cp-5")
		view := w.Look(func(*membership.View) membership.Concern { return membership.Concern{Lock: true} })
		c := view.Clusters[0]
		for cause := planner.Cause(1); cause < planner.Causes; cause++ {
			onMachines := cause >= planner.HostUnusable && cause < planner.NotAtNewPeerURL // the package meets none of these
			if onMachines || alarm == "" && cause != planner.LockHeld {
				continue
			}
			r := advice.Explain(view, &planner.Refusal{
				Cause: cause, Cluster: c, Member: c.Members[0], Machine: view.Machines()[0], Others: c.Members[:2], Before: c.Roster(), After: c.Roster(),
				Name: "x", URLs: []string{"https://x:2380"}, Data: &planner.DataDir{}, Step: &planner.Step{Action: planner.Remove},
			})
			r.Remedy.Commands = nil // a whole command line may have flags
			if err := refusalError(view, advice.Refusals{r}); flag.MatchString(err.Error()) {
				t.Errorf("goTerms lacks the words of cause %d: %v", cause, err)
			}
		}
	}
}

func TestOnlyCommandsThatThePackageHasBecomeCalls(t *testing.T) {
	again := shell.Invocation{Flags: "-f INVENTORY"}
	for want, words := range map[string][]string{
		"quorate.Converge()":                                {"apply"},
		`quorate.Remove("cp-1", "8e9e")`:                    {"remove", "cp-1", "8e9e"},
		"quorate remove cp-1 --cluster events -f INVENTORY": {"remove", "cp-1", "--cluster", "events"},
		"quorate remove 'a b' -f INVENTORY":                 {"remove", "a b"},
	} {
		if got := asCall(again, again.Command(words...)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
