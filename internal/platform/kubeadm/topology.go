package kubeadm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// clientURLsAnnotation is where kubeadm records an etcd Pod's client URLs.
const clientURLsAnnotation = "kubeadm.kubernetes.io/etcd.advertise-client-urls"

// topology is what the API server knows of where etcd runs.
type topology struct {
	// members are the main cluster's, and others those of further clusters.
	members, others []memberPod
	apiServers      []apiServerPod
	// podsForbidden is set if Pods may not be listed.
	podsForbidden bool
	// external holds the endpoints of an external etcd, and credentials the files
	// with which API servers reach it.
	external    []string
	credentials layout.Credentials
}

// apiServerPod is how one API server runs. Without a node, it is how kubeadm's
// configuration has them all run.
type apiServerPod struct {
	node, host string
	process
}

// readTopology makes do without what it may not read: Nodes alone describe a
// default control plane.
func readTopology(ctx context.Context, api layout.API) (topology, error) {
	pods, err := api.SystemPods(ctx, "component in (etcd,etcd-events,kube-apiserver)")
	t := topology{podsForbidden: apierrors.IsForbidden(err)}
	if err != nil && !t.podsForbidden {
		return t, err
	}
	t.readPods(pods)
	if len(t.members) > 0 {
		return t, nil
	}

	data, err := api.SystemConfigMap(ctx, "kubeadm-config")
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return t, err
	}
	if text := data["ClusterConfiguration"]; text != "" {
		return t, t.readClusterConfiguration(document.File{Name: "ConfigMap kubeadm-config", Data: []byte(text)})
	}
	for _, server := range t.apiServers {
		urls, _ := server.settings.URLs("etcd-servers") // it would not be running with bad ones
		if len(urls) > 0 && !slices.ContainsFunc(urls, isLoopback) {
			t.external, t.credentials = urls, server.etcdClient()
			break
		}
	}
	return t, nil
}

func (t *topology) readPods(pods []corev1.Pod) {
	var further overrides
	for i := range pods {
		if pod := &pods[i]; pod.Labels["component"] == apiServer {
			p, _ := findProcess(pod, apiServer)
			t.apiServers = append(t.apiServers, apiServerPod{pod.Spec.NodeName, cmp.Or(p.settings["advertise-address"], pod.Status.HostIP), p})
			_ = further.add(p, "") // overridesOn reports it
		}
	}
	var renamed []memberPod
	for i := range pods {
		pod := &pods[i]
		if pod.Labels["component"] == apiServer {
			continue
		}
		// A further cluster's manifest is often a copy of kubeadm's, labels and all.
		switch m := readMemberPod(pod); {
		case pod.Name == layout.StaticEtcdPod(membership.Machine{Name: m.node}):
			t.members = append(t.members, m)
		case pod.Labels["component"] != etcd, slices.ContainsFunc(further, func(o override) bool { return o.besideMain() && o.port() == portOf(m.clientURLs) }):
			t.others = append(t.others, m)
		default:
			renamed = append(renamed, m)
		}
	}
	for _, m := range renamed {
		if !slices.ContainsFunc(t.members, func(other memberPod) bool { return other.node == m.node }) {
			t.members = append(t.members, m)
		}
	}
}

func (t *topology) readClusterConfiguration(file document.File) error {
	documents, err := file.YAML()
	if err != nil || len(documents) == 0 {
		return err
	}
	config := document.Field(documents[0], "etcd", "external")
	t.external, err = layout.Settings{"endpoints": strings.Join(texts(config, "endpoints"), ",")}.URLs("endpoints")
	if err != nil {
		return file.Errorf(config, "etcd.external.%w", err)
	}
	t.credentials = layout.Credentials{
		CA: document.Text(config, "caFile"), Cert: document.Text(config, "certFile"), Key: document.Text(config, "keyFile"),
	}
	if len(t.apiServers) > 0 {
		return nil
	}
	// extraArgs is a mapping up to v1beta3, and a list since.
	args := document.Field(documents[0], "apiServer", "extraArgs")
	entries := []string{document.Text(args, overridesFlag)}
	for _, arg := range document.Items(args) {
		if document.Text(arg, "name") == overridesFlag {
			entries = append(entries, document.Text(arg, "value"))
		}
	}
	t.apiServers = []apiServerPod{{process: process{settings: layout.Settings{overridesFlag: strings.Join(entries, ",")}}}}
	return nil
}

// overridesOn returns the further clusters of those API servers whose machines
// exist. A Pod outlives its Node for a while.
func (t topology) overridesOn(exists func(node string) bool) (overrides, error) {
	var all overrides
	for _, server := range t.apiServers {
		if server.node != "" && !exists(server.node) {
			continue
		}
		if err := all.add(server.process, server.host); err != nil {
			return nil, fmt.Errorf("%s: %w", strings.TrimSuffix("kube-apiserver-"+server.node, "-"), err)
		}
	}
	return all, nil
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

func (m memberPod) seat(machine *membership.Machine, cluster string) {
	var seat membership.MemberSpec
	if !strings.Contains(m.name, "$") {
		seat.MemberName = m.name
	}
	// localhost would lead to the member of whichever host quorate runs on.
	if urls := slices.DeleteFunc(slices.Clone(m.clientURLs), isLocalhost); len(urls) > 0 {
		seat.ClientURL = urls[0]
	}
	if machine.Members == nil {
		machine.Members = map[string]membership.MemberSpec{}
	}
	machine.Members[cluster] = seat
	machine.Addresses = union(machine.Addresses, hostsOf(m.peerURLs))
}
