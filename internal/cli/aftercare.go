package cli

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
	"github.com/quorate-etcd/quorate/internal/render"
)

// afterRemoval says what to do on a machine whose member was removed, and how it
// gets a member again.
func (a *app) afterRemoval(result reconcile.Result) {
	stillOut := false
	for i, step := range result.Steps {
		if step.Action == planner.Remove && step.State == reconcile.Done {
			addedAgain := slices.ContainsFunc(result.Steps[i:], func(later reconcile.Record) bool {
				return later.Action == planner.AddLearner && later.Name == step.Name
			})
			stillOut = stillOut || !addedAgain
		}
	}
	if stillOut {
		a.note(render.Plain, result.View.Inventory.Platform.Aftercare)
		remedy := howToReturn(result.View)
		a.report.Notes = append(a.report.Notes, remedy.String())
		a.out.Remedy(0, remedy)
	}
}

func howToReturn(view *membership.View) advice.Remedy {
	const lead, reset = "To bring a removed machine back", ", stop its etcd and move its old data directory aside. "
	switch inv := view.Inventory; {
	case inv.Platform.QuorateAdds && inv.Source == membership.NoInventory:
		return advice.Remedy{Text: lead + reset + "Then run there", Commands: []string{view.Inventory.Invocation.Command("join", "--name", "NAME", "--address", "ADDRESS")}}
	case inv.Platform.QuorateAdds:
		return advice.Remedy{Text: lead + reset + "Make sure that the inventory lists it as present. Then run", Commands: []string{view.Inventory.Invocation.Command("apply")}}
	case inv.Platform.JoinAdvice != "":
		return advice.Remedy{Text: lead + ": " + inv.Platform.JoinAdvice}
	}
	return advice.Remedy{Text: lead + reset + "Then join it again with the platform's own tool"}
}
