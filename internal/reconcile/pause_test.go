package reconcile

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A paused process is one whose watch does not tick while time passes.

func TestViewFromBeforeAPauseIsNotFresh(t *testing.T) {
	for _, paused := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			r := new(Loop).newRun(&membership.View{At: time.Now()}, planner.Request{})
			if r.pauses = (&pauseWatch{tick: time.Now()}); !paused {
				r.pauses = watchPauses()
				defer r.pauses.close()
			}
			// The links are so slow that a round of this length would do.
			time.Sleep(3 * time.Second)
			r.tooOld, r.looked = 3*time.Second, time.Now()
			if fresh, _ := r.fresh(t.Context(), planner.Step{}); fresh == paused {
				t.Errorf("paused: %t, fresh: %t", paused, fresh)
			}
		})
	}
}

func TestLookIsRepeatedAfterAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rounds := 0
		o := observer{pauses: &pauseWatch{tick: time.Now()}, Loop: &Loop{Inventory: func(context.Context) (membership.Inventory, error) {
			if rounds++; rounds == 1 {
				time.Sleep(time.Second)
			}
			return membership.Inventory{}, nil
		}}}
		if _, err := o.look(t.Context(), nil); err != nil || rounds != 2 {
			t.Errorf("it took %d rounds: %v", rounds, err)
		}
	})
}
