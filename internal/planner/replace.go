package planner

import (
	"cmp"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// replace gives a machine that stays a fresh member, in one cluster after another. It
// plans all of that, or nothing.
func (p *planner) replace() {
	for _, c := range p.view.Clusters {
		p.refuse(cmp.Or(Unproved(c), refuseIf(p.view.Inventory.Platform.OwnsEtcd, PlatformOwnsData, c)))
	}
	if len(p.plan.Refusals) > 0 {
		return
	}
	machine, refusal := p.replacedMachine()
	if p.refuse(refusal); refusal != nil {
		return
	}
	clusters := seq.Filter(p.view.Clusters, p.req.covers)
	// A run that was cut short has finished the clusters before the one that it was in.
	begun := slices.IndexFunc(clusters, func(c *membership.Cluster) bool { m := c.MemberOn(machine); return m == nil || m.Learner })
	for i, c := range clusters {
		if m := c.MemberOn(machine); m != nil && p.outdated(m, i < begun) {
			p.condemn(m, Replaced)
		}
	}
	at := position(seq.Map(p.view.Clusters, (*membership.Cluster).Roster))
	var steps []Step
	for _, c := range clusters {
		next, more, refusal := p.replaceIn(at, c, machine)
		if p.refuse(refusal); refusal == nil {
			at, steps = next, append(steps, more...)
		}
	}
	if len(p.plan.Refusals) == 0 {
		p.plan.Steps = steps
	}
}

// replacedMachine resolves the target. Between its old member and its new one, only
// the confirmed plan still ties a member's name or ID to the machine.
func (p *planner) replacedMachine() (*membership.Machine, *Refusal) {
	name := p.req.Targets[0]
	if confirmed := p.req.Confirmed; confirmed != nil && confirmed.Replaces != nil {
		name = confirmed.Replaces.Name
	}
	members, unclear := p.view.Resolve(name)
	machine := cmp.Or(p.view.Inventory.Machine(name), seq.Find(p.view.Machines(), func(machine *membership.Machine) bool {
		return slices.ContainsFunc(p.view.Clusters, func(c *membership.Cluster) bool { return c.Spec.Names(machine, name) })
	}))
	switch {
	case unclear != nil:
		return nil, refuseUnclear(name, unclear)
	case len(members) > 0 && members[0].Ambiguity != "":
		return nil, refuseMember(Ambiguous, members[0])
	case len(members) > 0 && members[0].Machine == nil:
		return nil, refuseMember(NoMachine, members[0])
	case len(members) > 0:
		machine = members[0].Machine
	case machine == nil:
		return nil, &Refusal{Cause: UnknownName, Name: name}
	}
	if machine.State == membership.Leaving {
		return nil, &Refusal{Cause: NotInInventory, Name: machine.Name}
	}
	p.plan.Replaces = machine
	return machine, nil
}

// outdated reports whether m is the machine's old member, and not its new one.
func (p *planner) outdated(m *membership.MemberState, passed bool) bool {
	switch {
	case p.req.Confirmed != nil:
		return p.req.Confirmed.Removes(m.Ref())
	case m.Learner:
		return m.Name != "" && !m.Healthy() && !starting(m)
	}
	return !passed || !m.Healthy() || m.Odd
}

// replaceIn returns what is left to do in one cluster.
func (p *planner) replaceIn(at position, c *membership.Cluster, machine *membership.Machine) (position, []Step, *Refusal) {
	old := c.MemberOn(machine)
	if old != nil && !old.Learner && !p.goes(old) {
		return at, nil, nil
	}
	if refusal := cmp.Or(Misfit(c), p.admitReplacement(c, machine), p.admitReplacedHost(c, machine)); refusal != nil {
		return nil, nil, refusal
	}
	var steps []Step
	joiner := old
	if old == nil || p.goes(old) {
		joiner = newcomer(c, machine)
	}
	if p.goes(old) {
		var refusal *Refusal
		if at, steps, refusal = p.depart(at, move{leavers: []*membership.MemberState{old}}); refusal != nil {
			return nil, nil, refusal
		}
	}
	for _, alarm := range c.Alarms {
		if alarm.Type == membership.Corruption {
			steps = append(steps, p.disarm(*at.of(c), alarm, CorruptGone))
		}
	}
	at, arrival, refusal := p.arrive(at, move{joiners: []*membership.MemberState{joiner}})
	return at, append(steps, arrival...), refusal
}

// admitReplacement lets through the faults that lie in the machine alone. With any
// other, nothing says that the data which stays is the right data (rules 5 and 19).
func (p *planner) admitReplacement(c *membership.Cluster, machine *membership.Machine) *Refusal {
	old := c.MemberOn(machine)
	if suspects := c.MaybeOn(machine); old == nil && len(suspects) > 0 {
		return &Refusal{Cause: Ambiguous, Cluster: c, Member: suspects[0], Machine: machine}
	}
	own := []string{c.Spec.ClientURL(machine), c.PeerURLFor(machine)}
	for _, other := range c.ForeignClusters {
		switch {
		case len(other.Members) > 1 || !slices.ContainsFunc(other.URLs, func(url string) bool { return membership.HasSocket(own, url) }):
			return Rivalled(c)
		case c.Leader == nil || other.Revision > c.Leader.Status.Revision:
			return &Refusal{Cause: RivalAhead, Cluster: c, Machine: machine}
		}
	}
	// An alarm without a member means that etcd found no majority that agrees.
	if slices.ContainsFunc(c.Alarms, func(a membership.Alarm) bool {
		return a.Type == membership.Corruption && (a.Member == 0 || c.Member(a.Member) != nil && !p.goes(c.Member(a.Member)))
	}) {
		return &Refusal{Cause: CorruptAlarm, Cluster: c}
	}
	if odd := seq.Find(c.OddOnes(), func(m *membership.MemberState) bool { return m != old }); odd != nil {
		return refuseMember(DataDiffers, odd)
	}
	return refuseIf(c.Uncompared() != "", DataUncompared, c)
}

// admitReplacedHost requires that the machine which answers runs the old member, if
// that runs, and will listen where the new one is listed.
func (p *planner) admitReplacedHost(c *membership.Cluster, machine *membership.Machine) *Refusal {
	host, refusal := p.host(machine, c)
	old, url := c.MemberOn(machine), c.PeerURLFor(machine)
	switch elsewhere := seq.Filter(host.PeerURLs, func(u string) bool { return !membership.IsLocal(u) }); {
	case refusal != nil:
		return refusal
	case host.Data == membership.DataUnseen && p.view.Inventory.Platform.HooksKeepData:
		return &Refusal{Cause: DataOutOfSight, Cluster: c, Machine: machine}
	case p.goes(old) && old.URL != "" && host.Data == membership.DataOfMember && !host.Holds(old):
		return &Refusal{Cause: NotItsData, Cluster: c, Member: old, Machine: machine, Host: host}
	case url != "" && len(elsewhere) > 0 && !membership.HasSocket(elsewhere, url):
		return &Refusal{Cause: SetUpElsewhere, Cluster: c, Machine: machine, Host: host, URLs: []string{url}}
	}
	return nil
}
