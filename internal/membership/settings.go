package membership

import (
	"cmp"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/seq"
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
	return seq.Filter([]Setting{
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
	for _, other := range m.Cluster.Members {
		name := other.Label()
		taken := slices.ContainsFunc(m.Cluster.Members, func(o *MemberState) bool { return o != other && o.Label() == name })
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
		AdvertiseClientURLs:      m.Cluster.Spec.ClientURL(m.Machine),
	}
}

// PeerURLFor returns where the machine's member listens for its peers: unless the
// inventory says otherwise, as the members do, at the machine's address. It is
// empty if the machine has no address, or the members use different ports.
func (c *Cluster) PeerURLFor(machine *Machine) string {
	if url := machine.Members[c.Spec.Name].PeerURL; url != "" {
		return url
	}
	var usual Address
	for _, m := range c.Members {
		if m.Learner || len(m.PeerURLs) == 0 {
			continue
		}
		a := ParseAddress(m.PeerURLs[0])
		if c.Spec.PeerPort == 0 && usual.Port != 0 && usual.Port != a.Port {
			return ""
		}
		usual = a
	}
	return machineURL(usual.Scheme, machine, cmp.Or(c.Spec.PeerPort, usual.Port))
}
