package planner

import (
	"cmp"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// This file readies a machine for a new member (rule 17).

// spareRoom is what a new member needs beside its database: two files of its log.
const spareRoom = 2 * 64_000_000

// HostWork is a step's part in one etcd of its machine.
type HostWork struct {
	Cluster string
	// Seen is what the machine said when the step was planned.
	Seen membership.Host
	// Settings, if set, are what etcd is started with.
	Settings *membership.Settings
}

// host returns what a machine says of its etcd, and notes that the plan rests on it.
func (p *planner) host(machine *membership.Machine, c *membership.Cluster) (membership.Host, *Refusal) {
	ref := membership.HostRef{Machine: machine, Cluster: c.Spec.Name}
	if !slices.Contains(p.plan.Consulted, ref) {
		p.plan.Consulted = append(p.plan.Consulted, ref)
	}
	report, asked := p.view.Inventory.Hosts.Get(ref)
	if !asked || report.Problem != "" {
		return membership.Host{}, &Refusal{Cause: HostUnusable, Cluster: c, Machine: machine, Name: cmp.Or(report.Problem, "it was not asked")}
	}
	return report.Host, nil
}

// ready returns the steps that leave a newcomer's machine stopped, with an empty data
// directory. Once its learner is added, it is left alone while it may be starting.
func (p *planner) ready(r membership.Roster, m *membership.MemberState) ([]Step, *Refusal) {
	if p.view.Inventory.Hosts == nil || !p.unlaunched(r, m) {
		return nil, nil
	}
	host, refusal := p.host(m.Machine, m.Cluster)
	if refusal = cmp.Or(refusal, p.admitHost(r, m, host)); refusal != nil || host.Holds(m) {
		return nil, refusal
	}
	on := func(action Action, reason Reason) Step {
		step := newStep(r, action, m, reason)
		step.Member, step.Hosts = 0, []HostWork{{Cluster: step.Cluster, Seen: host}}
		return step
	}
	// Where the directory cannot be seen, emptying it is up to the start hook.
	seen := host.Data != membership.DataUnseen
	var steps []Step
	stop, move := on(Stop, NotAMember), on(MoveAside, OldData)
	// What a stop hook stops may be between two attempts to start.
	if !p.req.did(stop) && (seen && !host.Stopped || p.view.Inventory.Platform.StopHook) {
		steps = append(steps, stop)
	}
	switch {
	case !seen, host.Data == membership.DataEmpty && len(steps) == 0:
	case p.req.did(move):
		return nil, &Refusal{Cause: DataReturned, Cluster: m.Cluster, Machine: m.Machine, Host: host}
	case host.Data == membership.DataOfMember && p.req.Confirmed != nil && !p.req.Confirmed.has(move):
		return nil, &Refusal{Cause: MoveNotConfirmed, Cluster: m.Cluster, Machine: m.Machine, Host: host}
	default:
		steps = append(steps, move)
	}
	return steps, nil
}

// admitHost refuses a machine whose etcd is not the newcomer's to stop: one with the
// data of a member that is still listed, one that may serve another cluster, or one that
// the platform owns. The old data stays, so the new must fit beside it.
func (p *planner) admitHost(r membership.Roster, m *membership.MemberState, host membership.Host) *Refusal {
	refusal := &Refusal{Cluster: m.Cluster, Machine: m.Machine, Host: host}
	others := p.view.Members(func(other *membership.MemberState) bool { return other.Cluster != m.Cluster })
	refusal.Member = seq.Find(slices.Concat(r.Members, others), func(other *membership.MemberState) bool { return other != m && host.Holds(other) })
	c := m.Cluster
	alone := slices.ContainsFunc(c.ForeignClusters, func(other membership.ForeignCluster) bool {
		return other.ID == host.ClusterID && len(other.Members) == 1
	})
	refusal.Bytes = spareRoom
	for _, voter := range r.Survivors().Up {
		refusal.Bytes = max(refusal.Bytes, voter.Status.DBSize+spareRoom)
	}
	switch {
	case host.Supervisor == membership.PlatformService:
		refusal.Cause = PlatformOwnsData
	case refusal.Member != nil:
		refusal.Cause = AnothersData
	case host.Data == membership.DataOfMember && !host.Stopped && host.ClusterID != c.ID && !alone:
		refusal.Cause = ServesAnother
	case host.Data != membership.DataUnseen && !host.Holds(m) && host.FreeBytes < uint64(refusal.Bytes):
		refusal.Cause = NoRoomForMember
	default:
		return nil
	}
	return refusal
}

// startOnHost has a machine take a Start step itself.
func (p *planner) startOnHost(step *Step, m *membership.MemberState) {
	host, _ := p.host(m.Machine, m.Cluster) // ready has refused if there is no report
	if step.Settings != nil {
		keepClientURLs(step.Settings, host, m.PeerURLs[0])
	}
	step.Hosts = []HostWork{{step.Cluster, host, step.Settings}}
}

// keepClientURLs leaves an etcd that is set up for that address its own, which may be several.
func keepClientURLs(settings *membership.Settings, host membership.Host, peerURL string) {
	if host.Supervisor != membership.InventoryHooks && membership.HasSocket(host.PeerURLs, peerURL) {
		settings.AdvertiseClientURLs = ""
	}
}
