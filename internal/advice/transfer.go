package advice

import (
	"fmt"
	"math"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// Copying is [Awaited] for a learner that may be getting the database.
func Copying(step planner.Step, t membership.Transfer) string {
	learner := step.Awaited
	if t == (membership.Transfer{}) {
		return Awaited(step)
	}
	size := learner.Cluster.Leader.Status.DBSize
	switch {
	case t.Complete:
		return fmt.Sprintf("%s to open the database (%s) that it has received, and answer (%s)", learner.Label(), Size(size), learner.Detail)
	case t.Sent <= size/100 || t.Sent > size*3/2:
		step.Awaits = planner.ForDatabase // it may be stuck, while other traffic is counted
		return Awaited(step)
	}
	sent := min(t.Sent, size*99/100) // the count is always somewhat high
	left := t.Took.Seconds() * float64(size-sent) / float64(sent)
	return fmt.Sprintf("%s to copy the database (%s): about %d%% is sent, and %.0fs left", learner.Label(), Size(size), sent*100/size, math.Ceil(left))
}
