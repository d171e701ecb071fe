package advice

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// Remedy is what to do about a finding or a refusal.
type Remedy struct {
	// Text has no closing punctuation. It leads up to Commands, if there are any.
	Text string
	// Commands are to be pasted into a shell, in order.
	Commands []string
}

// String returns the remedy on one line.
func (r Remedy) String() string {
	if len(r.Commands) == 0 {
		return r.Text
	}
	return r.Text + ": " + strings.Join(r.Commands, " && ")
}

var (
	startEmpty            = Remedy{Text: "If that is the right machine, stop its etcd, move its data directory aside, and start it again"}
	renewPeerCertificates = Remedy{Text: "Renew the peer certificates first; etcd reads a replaced certificate file without a restart"}
)

// An adviser makes remedies whose commands reach a view's control plane.
type adviser struct{ *membership.View }

func (a adviser) command(words ...string) string { return a.Inventory.Invocation.Command(words...) }

func etcdctl(c *membership.Cluster, words ...string) string {
	if c.View.Inventory.Platform.Talosctl {
		return talosctl(c, words...)
	}
	return shell.Command("etcdctl", words, c.Spec.EtcdctlFlags)
}

// removal is the command that removes members of one cluster, and keeps their
// machines' members of other clusters if those are in better shape.
func (a adviser) removal(members ...*membership.MemberState) string {
	words, keepOthers := []string{"remove"}, false
	for _, m := range members {
		words = append(words, m.Handle())
		keepOthers = keepOthers || !m.Healthy() && slices.ContainsFunc(m.Group.Members, (*membership.MemberState).Healthy)
	}
	if keepOthers {
		words = append(words, "--cluster", members[0].Ref().Cluster)
	}
	if planner.Unlockable(a.View) != nil {
		words = append(words, "--no-lock")
	}
	return a.command(words...)
}

// revive is the way out when members that are not available stand in the way.
func (a adviser) revive(unhealthy []*membership.MemberState) Remedy {
	if reserved := seq.Filter(unhealthy, (*membership.MemberState).Reserved); len(reserved) == len(unhealthy) {
		return a.awaitRelease(reserved)
	}
	unhealthy = seq.Filter(unhealthy, func(m *membership.MemberState) bool { return !m.Reserved() })
	dead := seq.Filter(unhealthy, func(m *membership.MemberState) bool { return m.ProvedDown })
	switch names := seq.Join(dead, ", ", (*membership.MemberState).Handle); len(dead) {
	case 0:
		return Remedy{fmt.Sprintf("Fix %s, or if that is not possible", unhealthy[0].Label()), []string{a.removal(unhealthy[0])}}
	case 1:
		return Remedy{fmt.Sprintf("Bring %s back, or if it will not return", names), []string{a.removal(dead...)}}
	default:
		return Remedy{fmt.Sprintf("Bring %s back, or if they will not return", names), []string{a.removal(dead...)}}
	}
}

// rejoin is the remedy for a member that will not work again on a machine that
// is staying.
func (a adviser) rejoin(m *membership.MemberState, lead string) Remedy {
	remedy := Remedy{lead, []string{a.removal(m)}}
	switch {
	case m.Machine == nil || m.Leaving():
	case a.replaceable(m):
		remedy.Commands = []string{a.replacement(m)}
	default:
		remedy.Text += ", remove the member before the machine joins again"
	}
	return remedy
}

// replaceable reports whether quorate can give the member's machine a fresh one.
func (a adviser) replaceable(m *membership.MemberState) bool {
	return m.Machine != nil && !m.Leaving() && !a.Inventory.Platform.OwnsEtcd
}

// replacement is the command that does so, and keeps the machine's members of other
// clusters if those are in better shape.
func (a adviser) replacement(m *membership.MemberState) string {
	words := []string{"replace", m.Handle()}
	if slices.ContainsFunc(m.Group.Members, func(other *membership.MemberState) bool { return other != m && other.Healthy() && !other.Odd }) {
		words = append(words, "--cluster", m.Ref().Cluster)
	}
	if slices.ContainsFunc(a.Clusters, func(c *membership.Cluster) bool { return c.Alarmed(membership.NoSpace) }) {
		words = append(words, "--no-lock")
	}
	if !a.Inventory.Platform.StartHook {
		words = append(words, "--ssh")
	}
	return a.command(words...)
}

// RestartTheRest is how a restart goes on without the machines that have had their turn.
func RestartTheRest(v *membership.View, args, command []string) Remedy {
	line := adviser{v}.command(append([]string{"restart"}, args...)...)
	if len(command) > 0 {
		line = shell.Command(line+" --", command, "")
	}
	return Remedy{"To restart only the machines that are not done", []string{line}}
}

// addMember is how a machine gets its member.
func (a adviser) addMember() Remedy {
	if a.Inventory.Platform.QuorateAdds {
		return Remedy{"Add what is missing", []string{a.command("apply")}}
	}
	return Remedy{Text: cmp.Or(a.Inventory.Platform.JoinAdvice, "The platform adds members; look at its logs on that machine")}
}

// clarify is the remedy for an ambiguous member. It never proposes to remove one
// that works.
func (a adviser) clarify(m *membership.MemberState) Remedy {
	if m.ProvedDown {
		return Remedy{"If it is left over from an earlier machine", []string{a.removal(m)}}
	}
	return Remedy{Text: "Correct the inventory, or remove the member that is stale, so that each machine has one"}
}

// expel is the remedy for another cluster at this one's addresses.
func (a adviser) expel(c *membership.Cluster) Remedy {
	if c.Rivalled() {
		return chooseCluster(c)
	}
	remedy := Remedy{Text: fmt.Sprintf("Stop etcd at %s, or correct the address", strings.Join(c.ForeignClusters[0].URLs, ", "))}
	m := seq.Find(c.Members, func(m *membership.MemberState) bool { return m.Health == membership.Foreign })
	switch {
	case m == nil || c.QuorumState != membership.HasQuorum:
	case a.replaceable(m) && len(c.ForeignClusters[0].Members) < 2:
		remedy = Remedy{fmt.Sprintf("Check the address of %s. If it lost its data and started again", m.Label()), []string{a.replacement(m)}}
	default:
		remedy.Text += fmt.Sprintf(". If %s lost its data and started again, also remove its old member", m.Label())
		remedy.Commands = []string{a.removal(m)}
	}
	return remedy
}

func chooseCluster(c *membership.Cluster) Remedy {
	return Remedy{Text: fmt.Sprintf("Find out which one holds the data in use before stopping either: %s (%s) is only the one that quorate was pointed at. "+
		"Then give an endpoint of the right one, and stop the other", c.ID, labels(c.Members))}
}

func (a adviser) fixCorruption(c *membership.Cluster) Remedy {
	remedy := Remedy{Text: "When no member with bad data is left, disarm the alarm"}
	named := func(id membership.MemberID) bool {
		return slices.Contains(c.Alarms, membership.Alarm{Type: membership.Corruption, Member: id})
	}
	corrupt := seq.Filter(c.Members, func(m *membership.MemberState) bool { return named(m.ID) })
	if len(corrupt) == 1 && !named(0) && a.replaceable(corrupt[0]) {
		return Remedy{"Give its machine a fresh member, which also disarms the alarm", []string{a.replacement(corrupt[0])}}
	}
	for _, m := range corrupt {
		remedy.Text = "Remove the corrupt member, then disarm the alarm"
		remedy.Commands = append(remedy.Commands, a.removal(m))
	}
	remedy.Commands = append(remedy.Commands, etcdctl(c, "alarm", "disarm"))
	return remedy
}

// reconnect is the remedy for healthy voters that cannot rely on each other.
func (a adviser) reconnect(up []*membership.MemberState) Remedy {
	remedy := Remedy{Text: "If they have moved, tell their peers"}
	for _, m := range seq.Filter(up, (*membership.MemberState).UnreachableByPeers) {
		remedy.Commands = slices.Compact(append(remedy.Commands, a.fixPeerURL(m).Commands...))
	}
	switch {
	case len(remedy.Commands) > 0:
		return remedy
	case slices.ContainsFunc(up, (*membership.MemberState).CertificateLapses):
		return renewPeerCertificates
	}
	return Remedy{Text: "Fix the network between their peer ports first. Their etcd logs say why the connections fail"}
}

// fixPeerURL is the remedy for a member that is not where its peer URL says.
func (a adviser) fixPeerURL(m *membership.MemberState) Remedy {
	listed := membership.ParseAddress(m.PeerURLs[0])
	url, lead := listed.Scheme+"://"+net.JoinHostPort(m.ServingHost(), strconv.Itoa(listed.Port)), "If the machine has moved, tell its peers"
	switch mended := planner.MendedPeerURL(m); {
	case a.Inventory.Platform.Talosctl:
		return Remedy{"Talos sets that URL itself. Check cluster.etcd.advertisedSubnets and the ingress firewall against", []string{talosctl(m.Cluster, "members")}}
	case mended != "":
		return Remedy{fmt.Sprintf("If the machine's address is right, and its etcd listens at %s, tell its peers", mended), []string{a.command("apply")}}
	case m.Drifted():
		url = m.Cluster.PeerURLFor(m.Machine)
	case !m.Moved():
		return Remedy{Text: "Compare that URL with its --listen-peer-urls, and check the firewall between it and the other members"}
	}
	// Before 3.5.31 and 3.6.12, updating a learner lists it as a voter.
	if m.Learner || url == "" {
		return a.rejoin(m, "If the machine's address is right")
	}
	if _, rest, _ := strings.Cut(url, "://"); membership.IsLocalHost(listed.Host) && m.URL != "" {
		// That is etcd's default, and its scheme says nothing of how the member listens.
		url, lead = membership.ParseAddress(m.URL).Scheme+"://"+rest, "Give it the URL at which it listens for peers, which is probably this"
	}
	return Remedy{lead, []string{etcdctl(m.Cluster, "member", "update", m.ID.String(), "--peer-urls="+url)}}
}
