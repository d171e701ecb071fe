package membership

import "slices"

// stop returns the stop hooks that are due for a leaving machine once it is
// proved to hold no member of any cluster.
func (p *planner) stop(at position, machine *Machine) []Step {
	if !p.view.Inventory.Platform.StopHook || p.req.Goal != Converge || !p.view.allHaveQuorum() ||
		machine == nil || machine.State != Leaving {
		return nil
	}
	var steps []Step
	for _, r := range at {
		if slices.ContainsFunc(r.cluster.maybeOn(machine), func(m *MemberState) bool { return slices.Contains(r.members, m) }) {
			return nil
		}
		step := r.step(Stop, &MemberState{Machine: machine, cluster: r.cluster}, "its machine is leaving and holds no member")
		if !p.req.did(step) {
			steps = append(steps, step)
		}
	}
	return steps
}

// stopIdle returns the stop hooks of machines that hold no member already.
func (p *planner) stopIdle(at position) []Step {
	var steps []Step
	for i := range p.view.Inventory.Machines {
		steps = append(steps, p.stop(at, &p.view.Inventory.Machines[i])...)
	}
	return steps
}

// deferStops moves stop hooks behind the last repair. A hook for a dead machine
// may well fail or hang, and no repair should wait for that.
func (p *planner) deferStops() {
	steps := p.plan.Steps
	repairs := 0
	for i, s := range steps {
		if s.Action == Remove && !p.view.Cluster(s.Cluster).Member(s.Member).healthyVoter() {
			repairs = i + 1
		}
	}
	slices.SortStableFunc(steps[:repairs], func(a, b Step) int { return trueFirst(a.Action != Stop, b.Action != Stop) })
	for i, s := range steps[:repairs] {
		for _, earlier := range steps[:i] {
			if s.Action == Stop && earlier.Cluster == s.Cluster {
				steps[i].After, steps[i].FragileZones = earlier.After, earlier.FragileZones
			}
		}
	}
}
