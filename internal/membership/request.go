package membership

import (
	"slices"
	"time"
)

// Goal is the kind of thing that a plan is for.
type Goal string

const (
	// Converge makes membership match the inventory.
	Converge Goal = ""
	// RemoveNamed removes [Request.Targets].
	RemoveNamed Goal = "remove"
	// Leave removes [Request.Self], unless it is the only member there is.
	Leave Goal = "leave"
	// Join makes a voter of the machine that [Request.Self] names.
	Join Goal = "join"
)

// Request is what is asked of the planner. The zero value asks, on behalf of a
// person who will confirm the plan, for the inventory's membership.
type Request struct {
	Goal Goal
	// Targets are machine names, member names, hex IDs or peer URLs.
	Targets []string
	Self    Self
	// Clusters, if set, confines named removals and joins to these clusters.
	Clusters []string
	// IgnoreNotFound makes a target that fits nothing a success.
	IgnoreNotFound bool

	// MinTolerance refuses a step that lowers fault tolerance to below it.
	MinTolerance int
	// ReplaceAll says that it is meant that no member matches a machine.
	ReplaceAll bool
	// NoLock says that the steps will be sent without the lock.
	NoLock bool

	// AddOnly ends a join once the learner is listed.
	AddOnly bool
	// Data is the joining machine's data directory, if it is known.
	Data *DataDir

	// Unattended is set when no person will confirm the plan. With an observed
	// inventory, a member without a machine is then removed only once Absences
	// shows that it has been so, and silent, for all of DeadAfter (rule 4).
	Unattended bool
	DeadAfter  time.Duration
	Absences   Absences
	// Spared names leaving machines whose turn has not come. See [View.Turn].
	Spared []string

	// Confirmed is the plan that was agreed to. If it is set, no member is
	// removed that it does not remove.
	Confirmed *Plan
	// Done lists the steps that this run has taken. Hooks leave no trace in
	// etcd, so this is what keeps one run from planning them again.
	Done []Step
	// Earlier is the run's previous view, unless the lock was taken since. A
	// learner need only have received what was committed by then.
	Earlier *View
}

// DataDir says whose data a directory holds. The IDs are zero if it holds none.
type DataDir struct {
	Path      string
	ClusterID ClusterID
	MemberID  MemberID
}

// Concern is the request's [Question]: that of its whole plan.
func (r *Request) Concern(v *View) Concern { return new(v.Plan(*r)).Concern() }

func (r *Request) covers(c *Cluster) bool {
	return len(r.Clusters) == 0 || slices.Contains(r.Clusters, c.Spec.Name)
}

func (r *Request) did(step Step) bool { return slices.ContainsFunc(r.Done, step.Same) }
