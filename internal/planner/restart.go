package planner

import (
	"cmp"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// restart plans a rolling restart of the targets, or of every machine.
func (p *planner) restart() {
	if p.plan.Steps = p.revive(); len(p.plan.Steps) > 0 || len(p.plan.Refusals) > 0 || p.awaitTurn(Restart) {
		return
	}
	for _, c := range p.view.Clusters {
		p.refuse(cmp.Or(Unproved(c), Untrusted(c), Misfit(c)))
	}
	if len(p.plan.Refusals) > 0 {
		return
	}
	groups := p.targetGroups()
	// A host restarts one etcd at a time, so each needs a check of its own (rule 20).
	if !p.req.ByCommand {
		groups = seq.Map(p.view.Members(func(m *membership.MemberState) bool { return slices.Contains(groups, m.Group) }), alone)
	}
	p.roll(groups, Restart, p.restartOn)
}

// targetGroups returns the machines that the targets name. Without targets it is all
// whose members have ever run.
func (p *planner) targetGroups() []*membership.Group {
	members := p.view.Members(func(m *membership.MemberState) bool { return len(p.req.Targets) == 0 && m.Name != "" })
	for _, target := range p.req.Targets {
		switch named, unclear := p.view.Resolve(target); {
		case unclear != nil:
			p.refuse(refuseUnclear(target, unclear))
		case len(named) == 0:
			p.refuse(&Refusal{Cause: UnknownName, Name: target})
		default:
			members = append(members, named...)
		}
	}
	var groups []*membership.Group
	for _, m := range members {
		if m.Ambiguity != "" {
			p.refuse(refuseMember(Ambiguous, m)) // its restart might stop another member too
		} else if !slices.Contains(groups, m.Group) {
			groups = append(groups, m.Group)
		}
	}
	return groups
}

// restartOn checks that a machine can restart its members on the data that they have.
// etcd that starts empty under an old ID forgets what it has promised to others.
func (p *planner) restartOn(step *Step) (refusal *Refusal) {
	for _, m := range step.Resting {
		if p.req.ByCommand { // a host proves for itself that the old process has ended
			p.knowProcess(step, m)
			continue
		}
		if len(m.Group.Members) > 1 {
			step.Name = m.Label()
		}
		host, denied := p.restartable(step.Machine, m.Cluster)
		switch {
		case denied != nil:
			denied.Member = m
		case host.Data == membership.DataUnseen && !m.Healthy():
			step.Unchecked = append(step.Unchecked, Gap{DataGap, m.Cluster, []*membership.MemberState{m}})
		case host.Data != membership.DataUnseen && !host.Holds(m):
			denied = &Refusal{Cause: NotItsData, Cluster: m.Cluster, Member: m, Machine: step.Machine, Host: host}
		}
		refusal = cmp.Or(refusal, denied)
		step.Hosts = append(step.Hosts, HostWork{m.Cluster.Spec.Name, host, hookSettings(host, m, step.Machine)})
	}
	return refusal
}

// knowProcess has a turn wait until m's process can be told from its next one. It goes
// on without that only where the metrics cannot be had, and the confirmed plan said so.
func (p *planner) knowProcess(step *Step, m *membership.MemberState) {
	report := m.ProcessReport()
	if report.Problem == "" {
		return
	}
	agreed := p.req.Confirmed == nil || slices.ContainsFunc(p.req.Confirmed.Steps, func(s Step) bool {
		return slices.ContainsFunc(s.Unchecked, func(g Gap) bool { return g.Kind == ProcessGap })
	})
	if report.Inconclusive || !agreed {
		step.Awaits, step.Awaited = ForOldProcess, m
	} else {
		step.Unchecked = append(step.Unchecked, Gap{ProcessGap, m.Cluster, []*membership.MemberState{m}})
	}
}

// restartable refuses a start hook that may empty the data directory, as it is free to.
func (p *planner) restartable(machine *membership.Machine, c *membership.Cluster) (membership.Host, *Refusal) {
	if platform := p.view.Inventory.Platform; platform.StartHook && (!platform.HooksKeepData || !platform.StopHook) {
		return membership.Host{}, &Refusal{Cause: HooksUnfit}
	}
	return p.host(machine, c)
}

// hookSettings are those that a start hook is promised. Any other etcd has its own.
func hookSettings(host membership.Host, m *membership.MemberState, machine *membership.Machine) *membership.Settings {
	if host.Supervisor != membership.InventoryHooks || m == nil {
		return nil
	}
	placed := *m
	placed.Machine = machine
	return placed.Settings()
}

// revive finishes a restart with downtime that was cut short: it starts the members
// for want of which a cluster of one or two has no quorum.
func (p *planner) revive() []Step {
	if !p.req.AllowDowntime || p.req.ByCommand || p.view.AllHaveQuorum() || len(p.req.Done) > 0 && !p.reviving() {
		return nil
	}
	sites := p.sites()
	if len(sites) > 2 || slices.ContainsFunc(p.view.Clusters, func(c *membership.Cluster) bool {
		return Untrusted(c) != nil || c.QuorumState == membership.WrongCluster || c.QuorumState == membership.Split
	}) {
		return nil
	}
	var steps, waits []Step
	for _, site := range sites {
		step := Step{Action: Restart, Cluster: p.view.Clusters[0].Spec.Name, Name: site.Name, Machine: site, Reason: NotServing, Downtime: true}
		for _, c := range p.view.Clusters {
			m := seq.Find(c.Members, func(m *membership.MemberState) bool { return m.Group.Name() == site.Name })
			if c.QuorumState == membership.HasQuorum || m != nil && !m.ProvedDown || p.req.did(step) {
				continue
			}
			host, refusal := p.restartable(site, c)
			p.refuse(refusal)
			own := host.Data == membership.DataOfMember && (c.ID == 0 || c.ID == host.ClusterID) && (m == nil || host.Holds(m))
			if refusal == nil && (host.Stopped && own || host.Data == membership.DataUnseen) {
				step.Hosts = append(step.Hosts, HostWork{c.Spec.Name, host, hookSettings(host, m, site)})
			}
		}
		if len(step.Hosts) > 0 {
			steps, waits = append(steps, step), append(waits, step.wait(membership.Roster{}))
		}
	}
	if len(p.plan.Refusals) > 0 {
		return nil
	}
	return append(steps, waits...)
}

// reviving reports whether the run has done nothing but revive.
func (p *planner) reviving() bool {
	return !slices.ContainsFunc(p.req.Done, func(s Step) bool { return s.Action != Restart || len(s.Resting) > 0 })
}

// sites lists the machines that may hold members, by whatever is known without quorum.
func (p *planner) sites() []*membership.Machine {
	sites := p.view.Machines()
	add := func(site *membership.Machine) {
		if !slices.ContainsFunc(sites, func(known *membership.Machine) bool { return known.IsCalled(site.Name) }) {
			sites = append(sites, site)
		}
	}
	for _, m := range p.view.Members(func(m *membership.MemberState) bool { return !m.Learner }) {
		add(m.Group.Site())
	}
	if len(sites) == 0 && p.req.Self.Name != "" {
		add(p.req.Self.Site())
	}
	return sites
}
