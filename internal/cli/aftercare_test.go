package cli

import (
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
	"github.com/quorate-etcd/quorate/internal/render"
)

func TestRemovalSaysHowToComeBack(t *testing.T) {
	removal := reconcile.Record{Step: planner.Step{Action: planner.Remove, Name: "cp-3"}, State: reconcile.Done}
	addition := reconcile.Record{Step: planner.Step{Action: planner.AddLearner, Name: "cp-3"}, State: reconcile.Done}
	after := func(inv membership.Inventory, steps ...reconcile.Record) string {
		var screen strings.Builder
		a := &app{out: render.NewPrinter(&screen, noEnv)}
		a.afterRemoval(reconcile.Result{View: &membership.View{Inventory: inv}, Steps: steps})
		return strings.Join(strings.Fields(screen.String()), " ")
	}
	adds := membership.Platform{QuorateAdds: true}
	for want, inv := range map[string]membership.Inventory{
		"quorate join --name NAME": {Source: membership.NoInventory, Platform: adds},
		"quorate apply":            {Source: membership.Declared, Platform: adds},
		"Reset it. To bring a removed machine back: Run kubeadm join.": {Platform: membership.Platform{Aftercare: "Reset it.", JoinAdvice: "Run kubeadm join"}},
	} {
		if got := after(inv, removal, removal); strings.Count(got, want) != 1 {
			t.Errorf("want %q once in %q", want, got)
		}
		if got := after(inv, removal, addition); got != "" {
			t.Errorf("the machine is back already: %q", got)
		}
	}
}
