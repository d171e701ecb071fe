package controlplane_test

import (
	"errors"
	"testing"

	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// Each action of the planner's table is taken by the one that its row names, and an
// unknown one by neither. Package reconcile tests what hosts take.
func TestEveryActionHasOneTaker(t *testing.T) {
	etcd := etcdadmin.New(etcdadmin.Config{})
	defer etcd.Close()
	hooks := inventory.Hooks{Start: []string{"true"}, Stop: []string{"true"}}
	for _, action := range append(planner.Actions(), "unknown") {
		step := planner.Step{Action: action, Machine: &membership.Machine{}}
		spec, err := action.Spec()
		known := err == nil
		// A call to this URL is made, and cannot leave the host.
		called := errors.Is(etcd.Send(t.Context(), step, "no URL"), planner.ErrTransient)
		hooked := hooks.Run(t.Context(), step) == nil
		if known == (action == "unknown") || called != (known && !spec.OnMachine && !spec.Passive) || hooked && !spec.OnMachine {
			t.Errorf("%s: known %t, a call to etcd %t, a hook %t", action, known, called, hooked)
		}
	}
}
