//go:build bench

package speed

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// A change takes a cluster of cp-1 onward to other machines.
type change struct {
	work     string
	founders int
	// leader leads at first. It is one that leaves, wherever a live member does.
	leader, dead string
	newcomers    []sandbox.MachineSpec
	want         []string
	// steps is the floor's way there.
	steps []string
}

// The first takes long enough for the other clusters of its run to settle.
var changes = []change{{
	work: "apply, 1 to 3", founders: 1, leader: "cp-1",
	newcomers: sandbox.Machines(3)[1:], want: []string{"cp-1", "cp-2", "cp-3"},
	steps: []string{"join cp-2", "join cp-3"},
}, {
	work: "apply, 5 to 3", founders: 5, leader: "cp-5", want: []string{"cp-1", "cp-2", "cp-3"},
	steps: []string{"remove cp-4", "lead cp-1", "remove cp-5"},
}, {
	work: "apply, 3 to 1", founders: 3, leader: "cp-3", want: []string{"cp-1"},
	steps: []string{"remove cp-2", "lead cp-1", "remove cp-3"},
}, {
	work: "apply, replace a live member", founders: 3, leader: "cp-3",
	newcomers: []sandbox.MachineSpec{{Name: "cp-4", Zone: "c"}}, want: []string{"cp-1", "cp-2", "cp-4"},
	steps: []string{"join cp-4", "lead cp-1", "remove cp-3"},
}, {
	work: "apply, replace a dead member", founders: 3, leader: "cp-1", dead: "cp-3",
	newcomers: []sandbox.MachineSpec{{Name: "cp-4", Zone: "c"}}, want: []string{"cp-1", "cp-2", "cp-4"},
	steps: []string{"remove cp-3", "join cp-4"},
}, {
	work: "apply, five zones to three", founders: 5, leader: "cp-5",
	newcomers: []sandbox.MachineSpec{{Name: "cp-6", Zone: "a"}, {Name: "cp-7", Zone: "b"}},
	want:      []string{"cp-1", "cp-2", "cp-3", "cp-6", "cp-7"},
	steps:     []string{"join cp-6", "remove cp-4", "join cp-7", "lead cp-1", "remove cp-5"},
}}

var nearFloor = &target{"1.2 x + 75 ms", func(floor float64) float64 { return 1.2*floor + 75 }}

// compareChanges gives each side of each run a fresh cluster. A run's clusters
// start together, so that etcd's five seconds of settling are spent only once.
func compareChanges(t *testing.T) []*row {
	floor := st.Build(t, "./bench/floor")
	rows := make([]*row, len(changes))
	for i, c := range changes {
		rows[i] = &row{work: c.work, rival: "floor", target: nearFloor}
	}
	for run := range *applyRuns {
		ok := t.Run(fmt.Sprint(run+1), func(t *testing.T) {
			var ours, theirs []*sandbox.ControlPlane
			for _, c := range changes {
				ours, theirs = append(ours, c.layOut(t)), append(theirs, c.layOut(t))
			}
			bootstrap(t, slices.Concat(ours, theirs)...)
			for i, c := range changes {
				interleave(run,
					func() { rows[i].ours.add(c.time(t, ours[i], c.apply)) },
					func() { rows[i].theirs.add(c.time(t, theirs[i], c.floor(floor))) })
			}
		})
		if !ok {
			t.FailNow()
		}
	}
	return rows
}

func (c change) layOut(t *testing.T) *sandbox.ControlPlane {
	cp := newEtcd(t, c.founders)
	for _, m := range c.newcomers {
		st.AddMachine(t, cp, m.Name, m.Zone)
	}
	return cp
}

type commandFor func(*testing.T, *sandbox.ControlPlane) *exec.Cmd

// time stages the change, times a command, and checks the result.
func (c change) time(t *testing.T, cp *sandbox.ControlPlane, command commandFor) float64 {
	ctx, cluster := st.Context(t), cp.Main()
	if c.founders > 1 { // A lone member has no connection to settle.
		st.Check(t, cluster.WaitSettled(ctx))
	}
	st.Check(t, cluster.MoveLeaderTo(ctx, c.leader))
	if c.dead != "" {
		cp.Kill(c.dead)
	}
	elapsed := timed(t, command(t, cp), 0)

	st.WantVoters(t, cp, c.want...)
	for _, m := range cluster.Seats() {
		m.Kill()
	}
	return elapsed
}

func (c change) apply(t *testing.T, cp *sandbox.ControlPlane) *exec.Cmd {
	inv := sandbox.Inventory{Present: c.want, Hooks: sandbox.Hooks{Start: st.Hooks(t, cp).Start}}
	for _, m := range cp.Machines() {
		if !slices.Contains(c.want, m.Name) {
			inv.Leaving = append(inv.Leaving, m.Name)
		}
	}
	return st.Command(t, "apply", "--yes", "-f", st.WriteInventory(t, cp, inv))
}

func (c change) floor(program string) commandFor {
	return func(t *testing.T, cp *sandbox.ControlPlane) *exec.Cmd {
		args := append(cp.ClientCert.ClientFlags(), "--leader="+cp.Main().Member(c.leader).ClientURL, "--hook="+strings.Join(st.Hooks(t, cp).Start, " "))
		for _, step := range c.steps {
			action, machine, _ := strings.Cut(step, " ")
			m := cp.Main().Member(machine)
			args = append(args, action+","+strings.Join(map[string][]string{
				"remove": {m.ID().String()},
				"lead":   {m.ID().String(), m.ClientURL},
				"read":   {m.ClientURL},
				"join":   {m.Name, m.PeerURL, m.ClientURL},
			}[action], ","))
		}
		return exec.Command(program, args...)
	}
}
