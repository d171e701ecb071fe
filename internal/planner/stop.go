package planner

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// stop returns the stop hooks that are due for a leaving machine once it is
// proved to hold no member of any cluster.
func (p *planner) stop(at position, machine *membership.Machine) []Step {
	if !p.view.Inventory.Platform.StopHook || p.req.Kind != Converge || !p.view.AllHaveQuorum() ||
		machine == nil || machine.State != membership.Leaving {
		return nil
	}
	var steps []Step
	for _, r := range at {
		if slices.ContainsFunc(r.Cluster.MaybeOn(machine), func(m *membership.MemberState) bool { return slices.Contains(r.Members, m) }) {
			return nil
		}
		step := newStep(r, Stop, &membership.MemberState{Machine: machine, Cluster: r.Cluster}, MachineEmpty)
		if !p.req.did(step) {
			steps = append(steps, step)
		}
	}
	return steps
}

// stopIdle returns the stop hooks of machines that hold no member already.
func (p *planner) stopIdle(at position) []Step {
	var steps []Step
	for _, machine := range p.view.Machines() {
		steps = append(steps, p.stop(at, machine)...)
	}
	return steps
}

// deferStops moves stop hooks behind the last repair. A hook for a dead machine
// may well fail or hang, and no repair should wait for that.
func (p *planner) deferStops() {
	steps := p.plan.Steps
	repairs := 0
	for i, s := range steps {
		if s.Action == Remove && !p.view.Cluster(s.Cluster).Member(s.Member).HealthyVoter() {
			repairs = i + 1
		}
	}
	slices.SortStableFunc(steps[:repairs], func(a, b Step) int { return seq.TrueFirst(a.Reason != MachineEmpty, b.Reason != MachineEmpty) })
	for i, s := range steps[:repairs] {
		for _, earlier := range steps[:i] {
			if s.Reason == MachineEmpty && earlier.Cluster == s.Cluster {
				steps[i].After, steps[i].FragileZones = earlier.After, earlier.FragileZones
			}
		}
	}
}
