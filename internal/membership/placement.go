package membership

import (
	"cmp"
	"slices"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// Placement is where an inventory has the machine of a member of a lost cluster.
type Placement struct {
	// Machine is empty if no machine has the member's name.
	Machine string
	// PeerURL is the machine's. It is empty if the member is there already, or
	// the machine has no address.
	PeerURL string
	// Unsure is set if the member's own URL may still be right: one is a host name
	// and the other an IP address, or several clusters or machines fit.
	Unsure bool
}

// Place looks up a stored member by its name. id is zero if it is not known.
func (inv *Inventory) Place(id ClusterID, m Member) Placement {
	var found []Placement
	for _, spec := range inv.clustersOf(id, m) {
		for i := range inv.Machines {
			if machine := &inv.Machines[i]; spec.Names(machine, m.Name) {
				found = append(found, spec.place(machine, m))
			}
		}
	}
	if found = slices.Compact(found); len(found) == 0 {
		return Placement{}
	}
	if i := slices.IndexFunc(found, func(p Placement) bool { return p.PeerURL == "" }); i >= 0 {
		return found[i]
	}
	found[0].Unsure = found[0].Unsure || len(found) > 1
	return found[0]
}

// clustersOf narrows the clusters down to those that a member may be of.
func (inv *Inventory) clustersOf(id ClusterID, m Member) []ClusterSpec {
	hasPort := func(urls []string, port int) bool {
		return slices.ContainsFunc(urls, func(u string) bool { return ParseAddress(u).Port == port })
	}
	for _, fits := range []func(ClusterSpec) bool{
		func(s ClusterSpec) bool { return id != 0 && s.ID == id },
		func(s ClusterSpec) bool { return hasPort(m.PeerURLs, s.PeerPort) },
		func(s ClusterSpec) bool { return hasPort(m.ClientURLs, s.ClientPort) },
	} {
		if specs := seq.Filter(inv.Clusters, fits); len(specs) > 0 {
			return specs
		}
	}
	return inv.Clusters
}

func (s ClusterSpec) place(machine *Machine, m Member) Placement {
	p := Placement{Machine: machine.Name}
	if s.hosts(machine, m.PeerURLs) {
		return p
	}
	var old Address
	if len(m.PeerURLs) > 0 {
		old = ParseAddress(m.PeerURLs[0])
	}
	// The scheme is the member's own, since peers and clients need not both use TLS.
	scheme, own := cmp.Or(old.Scheme, s.ClientScheme), ParseAddress(machine.Members[s.Name].PeerURL)
	p.PeerURL = machineURL(scheme, machine, cmp.Or(own.Port, s.PeerPort, old.Port, UsualPeerPort))
	sameKind := slices.ContainsFunc(machine.Addresses, func(a string) bool { return isIP(a) == isIP(old.Host) })
	p.Unsure = p.PeerURL != "" && !sameKind && old.Host != "" && old.Host != "localhost"
	return p
}
