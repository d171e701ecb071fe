// Package layout is the vocabulary in which each platform tells package
// platform where its etcd is and how its Nodes hold members.
package layout

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// ErrExternal means that etcd runs on hosts that have no Node. Nodes are then no
// inventory at all: against them, every member would look like an orphan.
var ErrExternal = errors.New("etcd is external")

// ErrUncovered means that the machines hold an etcd cluster which the layout lacks.
// No answer about them can then be trusted.
var ErrUncovered = errors.New("an etcd cluster would be left out")

// Reader knows the files and the Nodes of one platform.
type Reader interface {
	Recovery
	// Detect returns the file that shows root to be one of this platform's
	// control-plane hosts, or "".
	Detect(root Root) string
	// Marks reports whether a control-plane Node has a mark that only this
	// platform leaves.
	Marks(node *corev1.Node) bool
	// ReadHost reads the layout from the files of a host that Detect knew.
	ReadHost(root Root) (Layout, error)
	// Discover learns what it can of the layout from the API server alone.
	Discover(ctx context.Context, api API) (Layout, error)
}

// Recovery is a platform's part in quorate recover.
type Recovery interface {
	// AfterRecovery returns the steps that follow quorate recover.
	AfterRecovery(root Root, r Recovered) []advice.Remedy
}

// Restorable is the [Recovery] of a platform that will run a recovered data
// directory. Any other makes the directory itself, and has its own procedure.
type Restorable interface {
	Recovery
	// RunsEtcd reports whether the platform runs etcd on this host, or did so
	// until an operator stopped it.
	RunsEtcd(root Root) bool
}

// API is what a platform may read from Kubernetes. [kube.Client] is one.
type API interface {
	kube.NodeLister
	// NodesNamed lists the Node of that name, if there is one.
	NodesNamed(ctx context.Context, name string) ([]corev1.Node, error)
	SystemPods(ctx context.Context, selector string) ([]corev1.Pod, error)
	SystemConfigMap(ctx context.Context, name string) (map[string]string, error)
}

// Layout is one control plane as its platform lays it out.
type Layout struct {
	Clusters []Cluster
	// DefaultCluster, if set, is what a command for one cluster takes without --cluster.
	DefaultCluster string
	Platform       membership.Platform
	// Machines lists the control plane's machines, once in every round. It is
	// nil, or fails with [ErrExternal], where etcd's hosts have no Nodes.
	Machines func(ctx context.Context, api API) ([]membership.Machine, error)
	// Agents, if set, gives [membership.Inventory.Agents] beside the machines
	// that were listed. It needs no API server.
	Agents func(ctx context.Context, listed []membership.Machine) []membership.Machine
	// Resolve, if set, gives the address of a host name that the system's
	// resolver may not know, or else "".
	Resolve func(host string) string
	// Notes are sentences that every command prints, above all of what is not covered.
	Notes []string
	// NoShell, if set, says why quorate can run on none of the machines.
	NoShell string

	// The rest is set only by [Reader.ReadHost].

	// SelfName and SelfPeerURLs identify the host's own members, if it has any.
	SelfName     string
	SelfPeerURLs []string
	// Kubeconfigs are the host's own, best first, as paths on that host.
	Kubeconfigs []string
	// APIPort is where each control-plane machine serves the Kubernetes API.
	APIPort int
	// Findings are what is wrong with the host's files.
	Findings []advice.Finding
}

// Unread records that the layout was made without a file that could not be read,
// and what follows from that.
func (l *Layout) Unread(consequence string, cause error) {
	message := consequence + ": " + strings.ReplaceAll(cause.Error(), "\n", "; ")
	l.Notes = append(l.Notes, message)
	l.Findings = append(l.Findings, advice.Finding{
		Code: advice.CodeInventoryIncomplete, Severity: advice.Warning, Message: message,
		Remedy: advice.Remedy{Text: "Fix that file, or run quorate on another control-plane host"},
	})
}

// Cluster is one etcd cluster of a [Layout].
type Cluster struct {
	Spec membership.ClusterSpec
	// Endpoints are client URLs. Without any, the machines' are used.
	Endpoints []string
	// Fallbacks, if set, gives other client URLs that the host knows of. It is
	// called only if none of Endpoints accepts a connection.
	Fallbacks func() []string
	// Credentials are as paths on a control-plane host, even from
	// [Reader.Discover], where they tell the operator what to fetch.
	Credentials Credentials
	// NoCredentials, if set, says why there is no client certificate, and how to get one.
	// With CredentialsOptional, some endpoint needs none.
	NoCredentials       error
	CredentialsOptional bool
	// ServerName, if set, is verified in place of the host that was dialled.
	ServerName string
	// ClientURLs, if set, replaces the URLs that a member advertises.
	ClientURLs func(membership.Member) []string
	// Pod, if set, names the Pod in kube-system that runs a machine's member.
	Pod func(machine membership.Machine) string
}

// Credentials are the files of an etcd client. They are empty for plain HTTP.
type Credentials struct {
	CA, Cert, Key string
}

// StaticEtcdPod is the [Cluster.Pod] of a static pod named etcd.
func StaticEtcdPod(machine membership.Machine) string { return "etcd-" + machine.Name }
