package advice

import (
	"fmt"
	"math"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// Copying is [Awaited] for a step that waits for a learner to get the database.
func Copying(step planner.Step, t membership.Transfer) string {
	learner, size := step.Awaited.Label(), step.Awaited.Cluster.Leader.Status.DBSize
	switch {
	case t.Complete:
		return fmt.Sprintf("%s to open the database (%s), which it has received, and start serving", learner, Size(size))
	case t.Sent <= size/100 || t.Sent >= size:
		return Awaited(step) // it may be stuck, while other traffic is counted
	}
	left := t.Took.Seconds() * float64(size-t.Sent) / float64(t.Sent)
	return fmt.Sprintf("%s to copy the database (%s): about %d%% is sent, and %.0fs left", learner, Size(size), t.Sent*100/size, math.Ceil(left))
}
