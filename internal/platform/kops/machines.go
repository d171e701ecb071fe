package kops

import (
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// site is a live kops control plane, seen from one of its hosts or from outside.
type site struct {
	managers []manager
	root     layout.Root
	onHost   bool

	mu sync.Mutex
	// asked holds what members said of themselves. A volume stays on a machine for
	// as long as its Node lasts, so each is asked once.
	asked map[nodeSeat]hostEntry
}

type nodeSeat struct{ node, address, cluster string }

// resolve reads the hosts file afresh: a newcomer's line appears during a run.
func (s *site) resolve(host string) string {
	hosts := s.readHosts()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.asked {
		hosts = append(hosts, h)
	}
	return find(hosts, func(h hostEntry) bool { return strings.EqualFold(h.name, host) }).address
}

// machines lists the control-plane Nodes with the members that they hold.
func (s *site) machines(ctx context.Context, api layout.API) ([]membership.Machine, error) {
	var pods []corev1.Pod
	var listing errgroup.Group
	listing.Go(func() (err error) {
		pods, err = managerPods(ctx, api)
		return err
	})
	nodes, err := kube.ListNodes(ctx, api, kube.ControlPlaneLabel, kube.MasterLabel, kube.EtcdLabel)
	podsErr := listing.Wait()
	if err != nil {
		return nil, err
	}
	hosts := s.readHosts()
	s.forgetAllBut(nodes)
	managers := slices.Clone(s.managers)
	for i, m := range managers {
		if running, ok := managerIn(pods, m.cluster); ok && m.assumed {
			managers[i] = running
		}
	}

	machines := make([]membership.Machine, len(nodes))
	var wg sync.WaitGroup
	var seats sync.Mutex
	for i := range nodes {
		node, machine := &nodes[i], &machines[i]
		*machine = kube.Machine(node)
		machine.Members = map[string]membership.MemberSpec{}
		if group := node.Labels[groupLabel]; group != "" {
			machine.Aliases = []string{group}
		}
		for _, m := range managers {
			wg.Go(func() {
				seat := s.identify(ctx, api, m, machine, hosts)
				// A live machine's member would be in its cluster's hosts file.
				seat.Unidentified = seat.MemberName == "" && (!hasCluster(hosts, m.cluster) || isSilent(node))
				// Where Pods cannot be listed, a Node that lives is taken to run them.
				seat.AgentRunning = !isSilent(node) && (podsErr != nil || hasManager(pods, m, node)) ||
					s.onHost && len(machine.Addresses) > 0 && listens(ctx, machine.Addresses[0], m.ports.manager)
				seats.Lock()
				defer seats.Unlock()
				machine.Members[m.cluster] = seat
			})
		}
	}
	wg.Wait()
	return machines, nil
}

// isSilent reports whether the kubelet has stopped reporting. Its Pods are then
// still shown as running.
func isSilent(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	})
}

// hasManager also counts a Pod that is about to run.
func hasManager(pods []corev1.Pod, m manager, node *corev1.Node) bool {
	return slices.ContainsFunc(pods, func(p corev1.Pod) bool {
		return p.Labels["k8s-app"] == m.app() && p.Spec.NodeName == node.Name &&
			p.Status.Phase != corev1.PodFailed && p.Status.Phase != corev1.PodSucceeded
	})
}

// identify finds the member on a machine. Nothing in Kubernetes records it: the
// hosts file may, and otherwise the member is asked.
func (s *site) identify(ctx context.Context, api layout.API, m manager, machine *membership.Machine, hosts []hostEntry) membership.MemberSpec {
	if here := entriesAt(hosts, m.cluster, machine.Addresses); len(here) == 1 {
		return m.seat(here[0].name)
	}
	key := nodeSeat{node: machine.Name, cluster: m.cluster}
	if len(machine.Addresses) > 0 {
		key.address = machine.Addresses[0]
	}
	s.mu.Lock()
	entry, known := s.asked[key]
	s.mu.Unlock()
	if known {
		return m.seat(entry.name)
	}

	forwarder, _ := api.(kube.Forwarder) // without one, only the direct route is tried
	host := m.askName(ctx, forwarder, machine.Name, key.address)
	if host == "" {
		return membership.MemberSpec{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// The volume may have come from a Node that is dead but not yet deleted.
	for other, h := range s.asked {
		if h.name == host {
			delete(s.asked, other)
		}
	}
	s.asked[key] = hostEntry{m.cluster, host, key.address}
	return m.seat(host)
}

func (s *site) forgetAllBut(nodes []corev1.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := map[nodeSeat]hostEntry{}
	for key, h := range s.asked {
		if slices.ContainsFunc(nodes, func(n corev1.Node) bool { return n.Name == key.node && !isSilent(&n) }) {
			kept[key] = h
		}
	}
	s.asked = kept
}

// agents returns a machine, named after its member, for each other address in the
// hosts file at which a manager listens. A newcomer's manager starts before its
// Node registers, and runs on when the API server does not.
func (s *site) agents(ctx context.Context, listed []membership.Machine) []membership.Machine {
	hosts := slices.DeleteFunc(s.readHosts(), func(h hostEntry) bool {
		return slices.ContainsFunc(listed, func(m membership.Machine) bool { return slices.Contains(m.Addresses, h.address) })
	})
	up := make([]bool, len(hosts))
	var wg sync.WaitGroup
	for i, h := range hosts {
		if m := s.managerOf(h); m.cluster != "" {
			wg.Go(func() { up[i] = listens(ctx, h.address, m.ports.manager) })
		}
	}
	wg.Wait()

	var machines []membership.Machine
	for i, h := range hosts {
		if !up[i] {
			continue
		}
		at := slices.IndexFunc(machines, func(m membership.Machine) bool {
			_, taken := m.Members[h.cluster]
			return m.Addresses[0] == h.address && !taken
		})
		if at < 0 {
			_, name := splitMemberName(h.member())
			at, machines = len(machines), append(machines, membership.Machine{
				Name: name, Addresses: []string{h.address}, State: membership.Present, Members: map[string]membership.MemberSpec{},
			})
		}
		seat := s.managerOf(h).seat(h.name)
		seat.AgentRunning = true
		machines[at].Members[h.cluster] = seat
	}
	return machines
}
