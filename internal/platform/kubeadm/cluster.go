package kubeadm

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// clientURLsAnnotation is where kubeadm records an etcd Pod's client URLs.
const clientURLsAnnotation = "kubeadm.kubernetes.io/etcd.advertise-client-urls"

// Marks implements [layout.Provider]. kubeadm leaves none of its own.
func (Provider) Marks(*corev1.Node) bool { return false }

// Discover implements [layout.Provider].
func (Provider) Discover(ctx context.Context, api layout.API) (layout.Layout, error) {
	t, err := readTopology(ctx, api)
	if err != nil {
		return layout.Layout{}, err
	}
	if len(t.external) > 0 {
		return external(t.external, t.credentials), nil
	}
	l := stacked()
	if len(t.members) > 0 {
		if urls := t.members[0].clientURLs; len(urls) > 0 {
			serveAt(&l.Clusters[0], urls)
			l.Clusters[0].Endpoints = nil // every machine's, not this one's
		}
	}
	return l, nil
}

// machines implements [layout.Layout.Machines]. Where a Node's etcd Pod shows
// that kubeadm's name or address for the member was overridden, it follows the Pod.
func machines(ctx context.Context, api layout.API) ([]membership.Machine, error) {
	t, err := readTopology(ctx, api)
	if err != nil {
		return nil, err
	}
	if len(t.external) > 0 {
		return nil, layout.ErrExternal
	}
	nodes, err := kube.ListNodes(ctx, api, kube.ControlPlaneLabel, kube.MasterLabel)
	if err != nil {
		return nil, err
	}
	all := make([]membership.Machine, len(nodes))
	for i := range nodes {
		all[i] = kube.Machine(&nodes[i])
		for _, pod := range t.members {
			if pod.node == nodes[i].Name {
				pod.seat(&all[i])
			}
		}
	}
	return all, nil
}

// topology is what the API server knows of where etcd runs.
type topology struct {
	members []memberPod
	// external holds the endpoints of an external etcd, and credentials the files
	// with which API servers reach it.
	external    []string
	credentials layout.Credentials
}

// readTopology makes do without what it may not read: Nodes alone describe a
// default control plane.
func readTopology(ctx context.Context, api layout.API) (topology, error) {
	var t topology
	pods, err := api.SystemPods(ctx, "component in (etcd,kube-apiserver)")
	if err != nil && !apierrors.IsForbidden(err) {
		return t, err
	}
	for i := range pods {
		if pods[i].Labels["component"] == etcd {
			t.members = append(t.members, readMemberPod(&pods[i]))
		}
	}
	if len(t.members) > 0 {
		return t, nil
	}

	data, err := api.SystemConfigMap(ctx, "kubeadm-config")
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return t, err
	}
	if text := data["ClusterConfiguration"]; text != "" {
		return parseClusterConfiguration(document.File{Name: "ConfigMap kubeadm-config", Data: []byte(text)})
	}
	for i := range pods {
		server, _ := findProcess(&pods[i], apiServer)
		urls, _ := server.settings.URLs("etcd-servers") // it would not be running with bad ones
		if len(urls) > 0 && !slices.ContainsFunc(urls, isLoopback) {
			return topology{external: urls, credentials: server.etcdClient()}, nil
		}
	}
	return t, nil
}

func parseClusterConfiguration(file document.File) (topology, error) {
	documents, err := file.YAML()
	if err != nil || len(documents) == 0 {
		return topology{}, err
	}
	config := document.Field(documents[0], "etcd", "external")
	urls, err := layout.Settings{"endpoints": strings.Join(texts(config, "endpoints"), ",")}.URLs("endpoints")
	if err != nil {
		return topology{}, file.Errorf(config, "etcd.external.%w", err)
	}
	return topology{external: urls, credentials: layout.Credentials{
		CA: document.Text(config, "caFile"), Cert: document.Text(config, "certFile"), Key: document.Text(config, "keyFile"),
	}}, nil
}

// memberPod is what an etcd mirror Pod says of its member. Any of it may be missing.
type memberPod struct {
	node, name           string
	clientURLs, peerURLs []string
}

func readMemberPod(pod *corev1.Pod) memberPod {
	p, _ := findProcess(pod, etcd)
	m := memberPod{node: pod.Spec.NodeName, name: p.settings["name"]}
	// One host's mistyped URL must not hide the rest of the inventory.
	m.peerURLs, _ = p.settings.URLs("initial-advertise-peer-urls")
	if m.clientURLs, _ = p.settings.URLs("advertise-client-urls"); len(m.clientURLs) == 0 {
		m.clientURLs, _ = layout.Settings(pod.Annotations).URLs(clientURLsAnnotation)
	}
	return m
}

func (m memberPod) seat(machine *membership.Machine) {
	var seat membership.Seat
	if !strings.Contains(m.name, "$") {
		seat.MemberName = m.name
	}
	if len(m.clientURLs) > 0 {
		seat.ClientURL = m.clientURLs[0]
	}
	machine.Seats = map[string]membership.Seat{membership.MainCluster: seat}
	for _, url := range m.peerURLs {
		if peer, _ := layout.ParseEndpoint(url); !slices.Contains(machine.Addresses, peer.Host) {
			machine.Addresses = append(machine.Addresses, peer.Host)
		}
	}
}
