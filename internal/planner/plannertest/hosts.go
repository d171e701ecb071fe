package plannertest

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// Host is a machine's etcd, as it truly is.
type Host struct {
	membership.HostReport
	// Aside lists the members whose data has been moved aside.
	Aside []membership.MemberID
}

// Furnish gives each machine the etcd that its member implies.
func (e *Etcd) Furnish(spec membership.ClusterSpec, machines []membership.Machine) {
	e.Hosts = map[string]Host{}
	for _, machine := range machines {
		h := membership.Host{Supervisor: membership.SystemdUnit, Unit: "etcd.service", DataDir: "/var/lib/etcd", Data: membership.DataEmpty, Stopped: true, FreeBytes: 10e9}
		if m := e.At(spec.ClientURL(&machine)); m != nil {
			h.Stopped, h.PeerURLs = m.Condition == Down || m.Condition == Unstarted, m.PeerURLs
			switch {
			case m.Condition == Reborn && !m.Founder:
				h.Data, h.ClusterID, h.MemberID = membership.DataOfMember, rebornCluster, rebornCluster
			case m.Condition != Unstarted && !m.Wiped:
				h.Data, h.ClusterID, h.MemberID = membership.DataOfMember, e.ID, m.ID
			}
		}
		e.Hosts[machine.Name] = Host{HostReport: membership.HostReport{Host: h}}
	}
}

// Act carries out a step on a machine. etcd comes up at once if it has a member's
// data, or none and a learner to be.
func (e *Etcd) Act(action planner.Action, spec membership.ClusterSpec, machine *membership.Machine) {
	h, m := e.Hosts[machine.Name], e.At(spec.ClientURL(machine))
	if action == planner.Stop || action == planner.Restart {
		if h.Stopped = true; m != nil && m.started() {
			m.Condition = Down
		}
		e.Elect()
	}
	if action == planner.MoveAside {
		h.Aside = append(slices.Clip(h.Aside), h.MemberID)
		h.Data, h.ClusterID, h.MemberID = membership.DataEmpty, 0, 0
	}
	if action == planner.Start || action == planner.Restart {
		if h.Stopped = false; m != nil && !m.started() && h.Data == membership.DataEmpty {
			h.Data, h.ClusterID, h.MemberID = membership.DataOfMember, e.ID, m.ID
		}
		if m != nil && (h.MemberID == m.ID || h.Data == membership.DataUnseen) {
			m.Condition, m.Lag = Up, 0
			m.Runs++
		}
		e.Elect()
	}
	e.Hosts[machine.Name] = h
}

// describe adds the reports that a concern lacks, and reports whether it lacked any.
func describe(inv membership.Inventory, clusters []*Etcd, concern membership.Concern) (added bool) {
	for _, ref := range concern.Hosts {
		if _, asked := inv.Hosts.Get(ref); asked {
			continue
		}
		i := slices.IndexFunc(inv.Clusters, func(spec membership.ClusterSpec) bool { return spec.Name == ref.Cluster })
		host, there := clusters[i].Hosts[ref.Machine.Name]
		if added = true; !there {
			host.Problem = "no route to host"
		}
		inv.Hosts.Set(ref, host.HostReport)
	}
	return added
}

// parseHost applies a machine's words on its etcd.
func parseHost(words *Words) func(*Etcd, string) {
	gone, oldData, unseen, listens, leadsTo := words.Flag("gone"), words.Flag("old-data"), words.Flag("unseen"), words.Value("listens"), words.Value("leads-to")
	stranger, full := words.Flag("stranger"), words.Flag("full")
	return func(e *Etcd, name string) {
		h := e.Hosts[name]
		switch {
		case gone:
			delete(e.Hosts, name)
			return
		case oldData:
			h.Stopped, h.Data, h.ClusterID, h.MemberID = false, membership.DataOfMember, e.ID, rebornCluster
		case full:
			h.FreeBytes = 130e6
		case stranger:
			h.Stopped, h.Data, h.ClusterID, h.MemberID = false, membership.DataOfMember, rebornCluster, rebornCluster
		case unseen:
			h.Host = membership.Host{Supervisor: membership.InventoryHooks}
		case listens != "":
			h.PeerURLs = []string{listens}
		case leadsTo != "":
			h.Data, h.ClusterID, h.MemberID = membership.DataOfMember, e.ID, e.Hosts[leadsTo].MemberID
		}
		e.Hosts[name] = h
	}
}
