package advice

import (
	"fmt"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// NotReady completes "waiting for". It is empty if waiting is over, or would not help.
func NotReady(v *membership.View, r planner.Readiness) string {
	switch m := r.Member; {
	case r.Doubt != nil:
		return fmt.Sprintf("%s (%s)", r.Doubt.Cluster.Spec.Name, Explain(v, r.Doubt).Finding().Message)
	case r.Machine != nil:
		return fmt.Sprintf("%s to become a member of %s", r.Machine.Name, r.Cluster.Spec.Name)
	case m == nil:
		return ""
	case m.Odd:
		return fmt.Sprintf("%s in %s (its data differs from the others')", m.Label(), m.Ref().Cluster)
	case m.Healthy():
		return fmt.Sprintf("%s to catch up in %s (entry %d of %d)", m.Label(), m.Ref().Cluster, m.Status.AppliedIndex, m.Status.AppliedIndex+m.Lag)
	default:
		return fmt.Sprintf("%s in %s (it %s)", located(m), m.Ref().Cluster, predicate(m))
	}
}
