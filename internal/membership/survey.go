package membership

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// Survey is a control plane as its machines and one round of probes found it. Unlike
// a [View], it needs no running etcd.
type Survey struct {
	Inventory Inventory
	At        time.Time
	// Clusters are in the inventory's order.
	Clusters []*ClusterSurvey
}

// ClusterSurvey is one etcd cluster of a [Survey].
type ClusterSurvey struct {
	Spec ClusterSpec
	// Sites has one entry for each machine.
	Sites []*Site
	// Snapshot is the one that the operator gave, if any.
	Snapshot    *Disk
	Observation Observation
}

// Site is one cluster's etcd on one machine.
type Site struct {
	Machine *Machine
	// Problem says why the machine could not be examined. Nothing else is known then.
	Problem string
	// Replied is set if the machine itself told of the problem, and has such an etcd.
	Replied bool
	Host    Host
	Examination
}

// Examination is what a rebuild needs to know of a machine, beyond its [Host].
type Examination struct {
	Disk Disk `json:"disk"`
	// IPs are those of the machine's interfaces.
	IPs []string `json:"ips"`
	// APIServer is set if the machine has a static Pod of an API server that uses this etcd.
	APIServer bool `json:"apiServer"`
	// Undo are the commands that start what an earlier rebuild has left stopped.
	Undo []string `json:"undo,omitempty"`
	// Aside are the directories to which data was moved, newest first. FormerMembers
	// come from them, if the data directory lists none.
	Aside         []string       `json:"aside,omitempty"`
	FormerMembers []StoredMember `json:"formerMembers,omitempty"`
}

// Reached returns the sites that could be examined.
func (c *ClusterSurvey) Reached() []*Site {
	return seq.Filter(c.Sites, func(s *Site) bool { return s.Problem == "" })
}

// StoredMembers returns every member that a disk, a record or the snapshot lists, once.
func (c *ClusterSurvey) StoredMembers() []Member {
	var stored []StoredMember
	for _, s := range c.Reached() {
		stored = append(stored, s.Disk.Members...)
		if s.Disk.Record != nil {
			stored = append(stored, s.Disk.Record.Members...)
		}
	}
	if c.Snapshot != nil {
		stored = append(stored, c.Snapshot.Members...)
	}
	var members []Member
	for _, m := range stored {
		if i := slices.IndexFunc(members, func(known Member) bool { return known.ID == m.ID }); i < 0 {
			members = append(members, Member(m))
		} else if members[i].Name == "" {
			members[i] = Member(m)
		}
	}
	return members
}

// Holder returns the site whose disk has a member's data, or nil.
func (c *ClusterSurvey) Holder(id MemberID) *Site {
	return seq.Find(c.Reached(), func(s *Site) bool { return s.Disk.MemberID == id })
}

// SiteOf returns the site that has a member's data, or else its name, or else its
// address. It is nil if there is none.
func (c *ClusterSurvey) SiteOf(m Member) *Site {
	return cmp.Or(c.Holder(m.ID),
		seq.Find(c.Sites, func(s *Site) bool { return c.Spec.Names(s.Machine, m.Name) }),
		seq.Find(c.Sites, func(s *Site) bool { return c.Spec.hosts(s.Machine, m.PeerURLs) }))
}

// PeerURLs returns where a site's new member listens: at the inventory's address, and
// otherwise as its old member or, failing that, another did.
func (c *ClusterSurvey) PeerURLs(s *Site) []string {
	old, listed := s.Disk.Self()
	if members := c.StoredMembers(); !listed && len(s.Host.PeerURLs) > 0 && !IsLocal(s.Host.PeerURLs[0]) {
		old.PeerURLs = s.Host.PeerURLs
	} else if !listed && len(members) > 0 {
		old = StoredMember(members[0])
	}
	if url := c.Spec.place(s.Machine, Member(old)).PeerURL; url != "" {
		return []string{url}
	}
	if listed || c.Spec.hosts(s.Machine, old.PeerURLs) {
		return old.PeerURLs
	}
	return nil
}

// Moved reports whether the site's member is listed at an IP address that neither the
// machine nor the inventory has any more, so that no peer can dial it.
func (c *ClusterSurvey) Moved(s *Site) bool {
	m, listed := s.Disk.Self()
	return listed && !c.Spec.hosts(s.Machine, m.PeerURLs) && !slices.ContainsFunc(m.PeerURLs, func(url string) bool {
		host := ParseAddress(url).Host
		return !isIP(host) || slices.Contains(s.IPs, host)
	})
}

// Adopt adds the machines of members that the inventory lacks, and reports whether it
// has learned anything. It is for a control plane of which only etcd is known.
func (inv *Inventory) Adopt(spec ClusterSpec, members ...Member) (changed bool) {
	for _, m := range members {
		if m.Name == "" || len(m.PeerURLs) == 0 {
			continue
		}
		name, address := cmp.Or(spec.Naming.MachineName(m.Name), m.Name), ParseAddress(m.PeerURLs[0]).Host
		i := slices.IndexFunc(inv.Machines, func(machine Machine) bool {
			own, seated := machine.Members[spec.Name]
			return machine.IsCalled(name) || HasSocket(m.PeerURLs, own.PeerURL) || !seated && slices.Contains(machine.Addresses, address)
		})
		if i < 0 {
			i, inv.Machines = len(inv.Machines), append(inv.Machines, Machine{Name: name, Addresses: []string{address}})
		}
		machine := &inv.Machines[i]
		if _, seated := machine.Members[spec.Name]; seated {
			continue
		}
		seats := map[string]MemberSpec{spec.Name: {MemberName: m.Name, PeerURL: m.PeerURLs[0], ClientURL: reachable(m.ClientURLs)}}
		maps.Copy(seats, machine.Members)
		machine.Members, changed = seats, true
	}
	return changed
}

// reachable returns the first URL that means the same on every machine, or "".
func reachable(urls []string) string {
	return cmp.Or(seq.Filter(urls, func(url string) bool { return !IsLocal(url) })...)
}

// Leads returns the members whose machines are worth asking for: those that are listed
// or were before their data was moved aside, and those that the hosts are set up for.
func (c *ClusterSurvey) Leads() []Member {
	leads := c.StoredMembers()
	for _, s := range c.Reached() {
		for _, m := range s.FormerMembers {
			leads = append(leads, Member(m))
		}
		if len(s.Host.PeerURLs) > 0 && !IsLocal(s.Host.PeerURLs[0]) {
			leads = append(leads, Member{Name: s.Host.Name, PeerURLs: s.Host.PeerURLs})
		}
	}
	return seq.Filter(leads, func(m Member) bool { return !c.Removed(m.ID) })
}

// Removed reports whether any disk knows of a member's removal.
func (c *ClusterSurvey) Removed(id MemberID) bool {
	return slices.ContainsFunc(c.Reached(), func(s *Site) bool { return slices.Contains(s.Disk.Removed, id) })
}
