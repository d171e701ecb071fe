package planner

import (
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Request is what is asked of the planner. The zero value asks, on behalf of a
// person who will confirm the plan, for the inventory's membership.
type Request struct {
	Goal
	Policy
	Progress
}

// GoalKind is the kind of thing that a plan is for.
type GoalKind string

const (
	// Converge makes membership match the inventory.
	Converge GoalKind = ""
	// RemoveNamed removes [Goal.Targets].
	RemoveNamed GoalKind = "remove"
	// Leave removes [Goal.Self], unless it is the only member there is.
	Leave GoalKind = "leave"
	// Join makes a voter of the machine that [Goal.Self] names.
	Join GoalKind = "join"
	// Replace gives the machine of the one target a fresh member.
	Replace GoalKind = "replace"
	// RestartEach restarts the machines of [Goal.Targets], or else all, in turn.
	RestartEach GoalKind = "restart"
	// Defragment defragments [Goal.Targets], or else the members that would gain, in
	// turn. It also ends a NOSPACE alarm.
	Defragment GoalKind = "defrag"
)

// Goal is where a plan is to lead.
type Goal struct {
	Kind GoalKind
	// Targets are words for [membership.View.Resolve].
	Targets []string
	Self    membership.Self
	// Clusters, if set, confines any goal but Converge, Leave and RestartEach to these clusters.
	Clusters []string
	// AddOnly ends a join once the learner is listed.
	AddOnly bool
	// Data is the joining machine's data directory, if it is known.
	Data *DataDir
	// Spared names leaving machines whose turn has not come.
	Spared []string
	// ByCommand says that the operator's own command does a restart.
	ByCommand bool
	// Compact drops all old revisions before a defragmentation. Routine confines one to
	// a single bloated member, of a control plane that is at rest.
	Compact, Routine bool
}

// Policy is what may be risked on the way.
type Policy struct {
	// MinTolerance refuses a step that lowers fault tolerance to below it.
	MinTolerance int
	// IgnoreNotFound makes a target that fits nothing a success.
	IgnoreNotFound bool
	// ReplaceAll says that it is meant that no member matches a machine.
	ReplaceAll bool
	// Exact holds additions and promotions to [Progress.Confirmed], as removals always are.
	Exact bool
	// NoLock says that the steps will be sent without the lock.
	NoLock bool
	// AllowDowntime lets a cluster of one or two voters be without quorum during a turn.
	AllowDowntime bool
	// Hold is how long a member must stay healthy after its turn.
	Hold time.Duration
	// Unattended is set when no person will confirm the plan. With an observed
	// inventory, a member without a machine is then removed only once it has been
	// so, and down, for all of DeadAfter (rule 4).
	Unattended bool
	DeadAfter  time.Duration
}

// Progress is what a run remembers from its earlier rounds.
type Progress struct {
	// Confirmed is the plan that was agreed to. If it is set, no member is
	// removed that it does not remove.
	Confirmed *Plan
	// Done lists the steps that this run has taken. Hooks leave no trace in
	// etcd, so this is what keeps one run from planning them again.
	Done []Step
	// Earlier is the run's previous view, unless the lock was taken since. A
	// learner need only have received what was committed by then.
	Earlier  *membership.View
	Absences Absences
	// Streaks cover the rounds since the last step.
	Streaks Streaks
}

// DataDir says whose data a directory holds. The IDs are zero if it holds none.
type DataDir struct {
	Path      string
	ClusterID membership.ClusterID
	MemberID  membership.MemberID
}

// Concern is the request's [membership.Question]: that of its whole plan.
func (r *Request) Concern(v *membership.View) membership.Concern { return new(Make(v, *r)).Concern() }

func (g *Goal) covers(c *membership.Cluster) bool {
	return len(g.Clusters) == 0 || slices.Contains(g.Clusters, c.Spec.Name)
}

func (p *Progress) did(step Step) bool { return slices.ContainsFunc(p.Done, step.Same) }
