package reconcile_test

import (
	"context"
	"testing"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
)

// cp-4 dies as cp-5 is launched. Its removal outdates cp-5's settings, so that
// first launch comes to nothing.
func TestStartOvertakenByARepairIsRepeated(t *testing.T) {
	bubble(t, "inventory declared adds start-hook: cp-1, cp-2, cp-3, cp-5\ncluster main: cp-1, cp-2, cp-3, cp-4", func(_ *testing.T, p *plane) {
		launch := p.Hook
		p.Hook = func(_ context.Context, step planner.Step) error {
			p.main.note(step.String())
			p.main.set(4, model.Down)
			p.Hook = launch
			return nil
		}
		p.run(advice.OK)
		p.wantCalls("lock main", "add cp-5 to main as a learner", "start cp-5 in main", remove4,
			"start cp-5 in main", "promote cp-5 in main", "unlock main")
	})
}
