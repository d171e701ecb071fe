package kops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// Layout is the control plane as the manifests alone tell it, for use away from
// its hosts.
func (m *Manifest) Layout() layout.Layout {
	s := &site{}
	for _, c := range m.Clusters {
		s.managers = append(s.managers, readManager(c.Name, ""))
	}
	return s.layout()
}

// Fit checks that the manifests can be the inventory of a live layout.
func (m *Manifest) Fit(l layout.Layout) error {
	if m.namesByVolume() {
		return fmt.Errorf("on %s, members are named after volume IDs, which manifests do not hold: use --platform kops without -f", m.cloud)
	}
	if !slices.ContainsFunc(m.Groups, func(g *Group) bool { return !g.Missing }) {
		return fmt.Errorf("the input has InstanceGroups, but none that an etcd member names, so every member would be unwanted: add %s", strings.Join(Names(m.Groups), ", "))
	}
	for _, c := range l.Clusters {
		if m.etcdCluster(c.Spec.Name).Name == "" {
			return fmt.Errorf("the control plane runs the etcd cluster %s, which the manifests of %s lack", c.Spec.Name, m.Name)
		}
	}
	return nil
}

// Machines returns the machines that the manifests ask for, one for each group. A
// group that is missing is leaving. What runs where is taken from live, which
// may be empty.
func (m *Manifest) Machines(l layout.Layout, live []membership.Machine) ([]membership.Machine, error) {
	if err := m.checkOwner(l, live); err != nil {
		return nil, err
	}
	var machines []membership.Machine
	for _, g := range m.Groups {
		machine := membership.Machine{Name: g.Name, Zone: g.Zone, State: membership.Present, Members: map[string]membership.MemberSpec{}}
		if g.Missing {
			machine.State = membership.Leaving
		}
		for _, c := range l.Clusters {
			member := m.member(c.Spec.Name, g.Name)
			if member.node == nil {
				continue
			}
			seat := membership.MemberSpec{MemberName: MemberName(c.Spec.Name, member.Name)}
			host := strings.ToLower(seat.MemberName + internalDomain + m.Name)
			scheme := schemeOf(c.Spec, live)
			seat.PeerURL = urlOf(scheme, host, c.Spec.PeerPort)
			for _, other := range live {
				its := other.Members[c.Spec.Name]
				holds := strings.EqualFold(its.MemberName, seat.MemberName)
				if holds || its.MemberName == "" && slices.Contains(other.Aliases, g.Name) {
					seat.AgentRunning = seat.AgentRunning || its.AgentRunning
					if !slices.Contains(machine.Aliases, other.Name) {
						machine.Aliases = append(machine.Aliases, other.Name)
					}
				}
			}
			// A name that nothing resolves is not worth a probe of its own.
			if l.Resolve(host) != "" {
				seat.ClientURL = urlOf(scheme, host, c.Spec.ClientPort)
			}
			machine.Members[c.Spec.Name] = seat
		}
		machines = append(machines, machine)
	}
	return machines, nil
}

// schemeOf goes by what runs. Plain HTTP is a feature flag of the kops command, and
// leaves no trace in manifests.
func schemeOf(spec membership.ClusterSpec, live []membership.Machine) string {
	for _, machine := range live {
		if peer, ok := layout.ParseEndpoint(machine.Members[spec.Name].PeerURL); ok {
			return peer.Scheme
		}
	}
	return spec.ClientScheme
}

// checkOwner refuses the manifests of another kops cluster. Member names would
// not show it, since nearly every cluster has a, b and c.
func (m *Manifest) checkOwner(l layout.Layout, live []membership.Machine) error {
	var urls []string
	for _, c := range l.Clusters {
		urls = append(urls, c.Endpoints...)
		for _, machine := range live {
			urls = append(urls, machine.Members[c.Spec.Name].PeerURL)
		}
	}
	if _, owner := identity(membership.Member{PeerURLs: urls}); owner != "" && !strings.EqualFold(owner, m.Name) {
		return fmt.Errorf("this is the wrong cluster: the manifests are for %s, and this control plane is %s", m.Name, owner)
	}
	return nil
}
