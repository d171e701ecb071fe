package planner

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Action is a kind of step.
type Action string

// The actions. Each has a row in the table below.
const (
	Remove     Action = "remove"
	AddLearner Action = "add-learner"
	Start      Action = "start"
	Promote    Action = "promote"
	MoveLeader Action = "move-leader"
	Stop       Action = "stop"
	MoveAside  Action = "move-aside"
	Restart    Action = "restart"
	Await      Action = "wait"
	Disarm     Action = "disarm"
	Compact    Action = "compact"
	Defrag     Action = "defrag"
	ProveWrite Action = "write"
	UpdatePeer Action = "update-peer"
)

// ActionSpec says how steps of one action are taken.
type ActionSpec struct {
	// OnMachine is set if a hook or a host takes the step, under its own timeout, and
	// Passive if the step is over once it no longer waits. Any other is one call to
	// etcd, of at most Timeout.
	OnMachine, Passive bool
	Timeout            time.Duration
	// Long is set for a call that has no Timeout, since it lasts as long as the database is large.
	Long bool
	// Grace is how long an interrupt waits for that, or for a step on a machine.
	Grace time.Duration
	// Resend is set if the call may be sent again while its outcome is unclear.
	Resend bool
	// UnderAlarm is set if the step can be taken while etcd has an alarm.
	UnderAlarm bool
	// Flush is set if the step is not done until it would outlast a crash.
	Flush bool

	// title names a step, given its member and its cluster.
	title string
	// done reports whether a cluster with quorum shows the step's effect, where m is
	// its member or nil. It is nil for a step that leaves no trace.
	done func(c *membership.Cluster, m *membership.MemberState, step Step) bool
}

// callTimeout is also the longest that an interrupt waits for a call in flight.
const callTimeout = 5 * time.Second

var actions = map[Action]ActionSpec{
	Remove: {
		title: "remove %s from %s", Timeout: callTimeout, Resend: true, UnderAlarm: true, Flush: true,
		done: func(_ *membership.Cluster, m *membership.MemberState, _ Step) bool { return m == nil },
	},
	AddLearner: {
		title: "add %s to %s as a learner", Timeout: callTimeout, Resend: true, UnderAlarm: true,
		done: func(c *membership.Cluster, _ *membership.MemberState, s Step) bool {
			return c.MemberAt(s.PeerURL) != nil
		},
	},
	Start: {
		title: "start %s in %s", OnMachine: true, Grace: callTimeout, UnderAlarm: true,
		done: func(_ *membership.Cluster, m *membership.MemberState, _ Step) bool { return m != nil && !m.ProvedDown },
	},
	Promote: {
		title: "promote %s in %s", Timeout: callTimeout, Resend: true, UnderAlarm: true,
		done: func(_ *membership.Cluster, m *membership.MemberState, _ Step) bool { return m != nil && !m.Learner },
	},
	MoveLeader: {
		title: "move the leadership of %[2]s to %[1]s", Timeout: callTimeout, Resend: true, UnderAlarm: true,
		done: func(_ *membership.Cluster, m *membership.MemberState, _ Step) bool { return m != nil && m.Leads() },
	},
	Stop:      {title: "stop %s in %s", OnMachine: true, Grace: callTimeout, UnderAlarm: true},
	MoveAside: {title: "move aside the data of %s in %s", OnMachine: true, Grace: callTimeout, UnderAlarm: true},
	// Half a restart leaves a member stopped.
	Restart:    {title: "restart %[1]s", OnMachine: true, Grace: time.Minute, UnderAlarm: true},
	Await:      {title: "wait for %[1]s", Passive: true, UnderAlarm: true},
	Compact:    {title: "compact %s in %s", Long: true, Grace: callTimeout, UnderAlarm: true},
	Defrag:     {title: "defragment %s in %s", Long: true, Grace: callTimeout, UnderAlarm: true},
	ProveWrite: {title: "prove that %[2]s takes writes", Timeout: callTimeout},
	UpdatePeer: {
		title: "update the peer URL of %s in %s", Timeout: callTimeout, Resend: true, UnderAlarm: true,
		done: func(_ *membership.Cluster, m *membership.MemberState, s Step) bool {
			return m != nil && slices.Equal(m.PeerURLs, []string{s.PeerURL})
		},
	},
	Disarm: {
		title: "disarm the alarm for %s in %s", Timeout: callTimeout, Resend: true, UnderAlarm: true,
		done: func(c *membership.Cluster, _ *membership.MemberState, s Step) bool {
			return !slices.Contains(c.Alarms, s.Alarm)
		},
	},
}

// Actions lists every action, in name order.
func Actions() []Action { return slices.Sorted(maps.Keys(actions)) }

// Spec returns the action's row. An action without one is an error everywhere.
func (a Action) Spec() (ActionSpec, error) {
	spec, known := actions[a]
	if !known {
		return spec, fmt.Errorf("unknown action %q", a)
	}
	return spec, nil
}
