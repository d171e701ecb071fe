package membership

import (
	"cmp"
	"slices"
	"strings"
)

// Settings are what a member that has been added must start etcd with.
type Settings struct {
	Name                     string
	InitialCluster           string
	InitialAdvertisePeerURLs string
	AdvertiseClientURLs      string
}

// Setting is one etcd flag, without its dashes, and its value.
type Setting struct {
	Flag, Value string
}

// Variable is the setting's name in etcd's environment.
func (s Setting) Variable() string {
	return "ETCD_" + strings.ToUpper(strings.ReplaceAll(s.Flag, "-", "_"))
}

// List returns the settings that have a value, in a fixed order.
func (s *Settings) List() []Setting {
	return filter([]Setting{
		{"name", s.Name},
		{"initial-cluster", s.InitialCluster},
		{"initial-cluster-state", "existing"},
		{"initial-advertise-peer-urls", s.InitialAdvertisePeerURLs},
		{"advertise-client-urls", s.AdvertiseClientURLs},
	}, func(s Setting) bool { return s.Value != "" })
}

// Settings returns what m, which must have a machine, starts with. etcd checks
// the initial cluster by peer URL and needs a distinct name for each member,
// so one that has no name yet is given its label.
func (m *MemberState) Settings() *Settings {
	var initial []string
	for _, other := range m.cluster.Members {
		name := other.Label()
		taken := slices.ContainsFunc(m.cluster.Members, func(o *MemberState) bool { return o != other && o.Label() == name })
		if other != m && (taken || strings.ContainsAny(name, ",=&;%+")) {
			name = other.ID.String()
		}
		for _, url := range other.PeerURLs {
			initial = append(initial, name+"="+url)
		}
	}
	return &Settings{
		Name:                     m.Label(),
		InitialCluster:           strings.Join(initial, ","),
		InitialAdvertisePeerURLs: strings.Join(m.PeerURLs, ","),
		AdvertiseClientURLs:      m.cluster.Spec.ClientURL(m.Machine),
	}
}

// peerURLFor returns where the machine's member listens for its peers: unless
// the inventory says otherwise, as the members do, at the machine's address.
func (c *Cluster) peerURLFor(machine *Machine) (string, *Refusal) {
	if url := machine.Seats[c.Spec.Name].PeerURL; url != "" {
		return url, nil
	}
	refuse := func(why, remedy string) (string, *Refusal) {
		return "", c.refuse(CodeNoPeerURL, nil, "%s cannot join %s: %s", machine.Name, c.Spec.Name, why).mend(Remedy{Text: remedy})
	}
	if len(machine.Addresses) == 0 {
		return refuse("it has no address", "Give the machine an address")
	}
	var usual address
	for _, m := range c.Members {
		if m.Learner || len(m.PeerURLs) == 0 {
			continue
		}
		a := parseAddress(m.PeerURLs[0])
		if c.Spec.PeerPort == 0 && usual.port != 0 && usual.port != a.port {
			return refuse("the members use different peer ports", "Say which one it uses, with the cluster's peerPort or the machine's ports")
		}
		usual = a
	}
	return machineURL(usual.scheme, machine, cmp.Or(c.Spec.PeerPort, usual.port)), nil
}
