package membership

import (
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/shell"
)

// Source says how far an inventory's silence about a member can be trusted.
type Source string

const (
	// NoInventory means that only etcd is known.
	NoInventory Source = ""
	// Declared inventories say what someone wants: an unlisted member is unwanted.
	Declared Source = "declared"
	// Observed inventories say what seems to exist: absence is not proof (rule 4).
	Observed Source = "observed"
)

// Inventory is a control plane's etcd clusters and the machines that should
// hold their members.
type Inventory struct {
	Source   Source
	Clusters []ClusterSpec
	Machines []Machine
	// Agents are machines that are known only by a running agent. No member is
	// matched to them: they bear only on [Platform.EvictsSurplus].
	Agents   []Machine
	Platform Platform
	// Unseen lists what could not be consulted, such as a dead API server.
	Unseen []string
	// HostFaults are what the platform has found wrong with this host's own files.
	HostFaults []HostFault
	// Hosts is nil unless quorate acts on the machines itself.
	Hosts HostReports
	// Invocation makes the commands that remedies quote.
	Invocation shell.Invocation
}

// HostFault is a file of this host that is wrong, in the platform's own words.
type HostFault struct {
	// Stray is set for a manifest that should not be there. Any other file could
	// not be read.
	Stray           bool
	Message, Remedy string
	Commands        []string
}

// Platform is everything that differs between platforms and bears on a plan.
// The zero value is a platform that adds its own members and has no quirks.
type Platform struct {
	// QuorateAdds is set where nothing else adds and promotes members.
	QuorateAdds bool
	// StartHook and StopHook say which hooks there are to run.
	StartHook, StopHook bool
	// HooksKeepData is set if the hooks promise to leave the data directory alone.
	HooksKeepData bool
	// OwnsEtcd is set where the platform owns etcd's data directory and settings.
	// ReplaceAdvice is then its own way to give a machine a fresh member.
	OwnsEtcd      bool
	ReplaceAdvice string
	// Talosctl is set where that takes etcdctl's place in remedies. Talos also keeps
	// peer URLs up to date itself, on a subnet that a Node need not report.
	Talosctl bool
	// OwnsLearners is set where a supervisor evicts stalled learners itself, so
	// that an unmatched one is left to it.
	OwnsLearners bool
	// EvictsSurplus is set where agents that outnumber the wanted members evict
	// an arbitrary one. See [MemberSpec.AgentRunning].
	EvictsSurplus bool
	// JoinAdvice tells an operator how a machine gets its member, where the
	// platform adds members.
	JoinAdvice string
	// Aftercare tells an operator what to do on a host whose member has gone.
	Aftercare string
	// RecoveryAdvice is the platform's own way back from lost quorum, if it has
	// one that must be used instead of quorate's.
	RecoveryAdvice string
	// DataDir is where a machine keeps its member's data, if that is known.
	DataDir string
}

// MainCluster is the name of a control plane's only cluster, or of the one that
// holds Kubernetes' objects.
const MainCluster = "main"

// ClusterSpec describes one etcd cluster of the control plane.
type ClusterSpec struct {
	Name string
	// ID, if set, is the only cluster that may be acted on.
	ID     ClusterID
	Naming Naming
	// ClientScheme and ClientPort turn a machine's address into a client URL.
	ClientScheme string
	ClientPort   int
	// PeerPort is where a newcomer listens. Zero means where the members do.
	PeerPort int
	// DataDir is where hooks keep a machine's data, with {name} for the machine's.
	DataDir string
	// EtcdctlFlags is the shell-quoted command line with which etcdctl reaches
	// this cluster, for the commands that remedies quote.
	EtcdctlFlags string
}

// Naming is a platform's rule for a machine's member name. The zero value names
// a member after its machine.
type Naming struct {
	Prefix, Suffix string
	// HexSuffix is set where a hyphen and eight random hex digits follow.
	HexSuffix bool
	// ByAddress is set where names pass from one machine to another. Members are then
	// matched by their peer URLs alone, and the rule only names new ones.
	ByAddress bool
}

// MemberName is the name that a machine's new member takes.
func (n Naming) MemberName(machine string) string { return n.Prefix + machine + n.Suffix }

// MachineName is the machine, in lower case, that a member's name stands for.
// It is empty if the name does not follow the rule.
func (n Naming) MachineName(member string) string {
	if n.ByAddress {
		return ""
	}
	name := strings.ToLower(member)
	if n.HexSuffix {
		hyphen := len(name) - len("-01234567")
		if hyphen < 0 || name[hyphen] != '-' || strings.Trim(name[hyphen+1:], "0123456789abcdef") != "" {
			return ""
		}
		name = name[:hyphen]
	}
	name, hasPrefix := strings.CutPrefix(name, strings.ToLower(n.Prefix))
	name, hasSuffix := strings.CutSuffix(name, strings.ToLower(n.Suffix))
	if !hasPrefix || !hasSuffix {
		return ""
	}
	return name
}

// MachineState says whether a machine is to keep its members.
type MachineState string

// A machine whose state is unset is present.
const (
	Present MachineState = "present"
	Leaving MachineState = "leaving"
)

// Machine is a host that holds one member of each etcd cluster.
type Machine struct {
	Name string
	// Aliases are other names that people know it by, such as its instance
	// group's. They serve on the command line, never for matching.
	Aliases []string
	// Addresses are IP addresses or host names. The first is dialled and given
	// to newcomers; all are used for matching.
	Addresses []string
	// SSHHost is what ssh is given in place of the first address.
	SSHHost string
	Zone    string
	State   MachineState
	// LeavingSince orders machines that leave together, oldest first.
	LeavingSince time.Time
	// Cordoned is set if the machine is a Node that takes no new Pods, as during a drain.
	Cordoned bool
	// Deletion is set while a platform that has deletion hooks deletes the machine.
	Deletion *Deletion
	// Members holds, by cluster name, what does not follow from the ClusterSpec.
	Members map[string]MemberSpec
}

// MemberSpec describes a machine's member of one cluster. Every field is optional.
type MemberSpec struct {
	// MemberName is the member's exact name, and overrides [Naming].
	MemberName string
	// ClientURL and PeerURL override the URLs made from the machine's address.
	ClientURL, PeerURL string
	// AgentRunning is set once the platform's agent for this member is up, whether
	// or not it has a member yet.
	AgentRunning bool
	// Unidentified is set where the platform could not tell which member is the
	// machine's, so that any member without a machine may be.
	Unidentified bool
}

// IsCalled reports whether word is the machine's name or an alias, ignoring case.
func (m *Machine) IsCalled(word string) bool {
	return strings.EqualFold(word, m.Name) || slices.ContainsFunc(m.Aliases, func(a string) bool { return strings.EqualFold(word, a) })
}

// IsAt reports whether word is one of the machine's addresses or host names.
func (m *Machine) IsAt(word string) bool {
	return namesHost(word, m.Name) || slices.ContainsFunc(m.Addresses, func(host string) bool { return namesHost(word, host) })
}

// Machine returns the machine of that name or alias, ignoring case, or else the
// only one at that address or host name, or nil.
func (inv *Inventory) Machine(word string) *Machine {
	var at []*Machine
	for i := range inv.Machines {
		switch m := &inv.Machines[i]; {
		case m.IsCalled(word):
			return m
		case m.IsAt(word):
			at = append(at, m)
		}
	}
	if len(at) != 1 {
		return nil
	}
	return at[0]
}

// ClientURL is where m's member of this cluster serves clients, if that is known.
func (s ClusterSpec) ClientURL(m *Machine) string {
	if url := m.Members[s.Name].ClientURL; url != "" {
		return url
	}
	return machineURL(s.ClientScheme, m, s.ClientPort)
}

// MemberName is the name of m's member of this cluster.
func (s ClusterSpec) MemberName(m *Machine) string {
	if name := m.Members[s.Name].MemberName; name != "" {
		return name
	}
	return s.Naming.MemberName(m.Name)
}

// Names reports whether a member of that name is m's.
func (s ClusterSpec) Names(m *Machine, member string) bool {
	if member == "" || s.Naming.ByAddress {
		return false
	}
	if name := m.Members[s.Name].MemberName; name != "" {
		return strings.EqualFold(name, member)
	}
	return s.Naming.MachineName(member) == strings.ToLower(m.Name)
}
