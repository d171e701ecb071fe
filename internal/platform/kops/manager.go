package kops

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// manager is how etcd-manager runs one etcd cluster, on every machine alike.
type manager struct {
	cluster string
	ports   ports
	// scheme is that of clients and peers alike. kops can run events on plain HTTP.
	scheme string
	// assumed is set if no flags were there to read, so that all this is kops's default.
	assumed bool
	// backupStore is empty if unknown.
	backupStore string
	// domain follows a member's name in its host name. It is empty if unknown.
	domain string
}

// readManager finds etcd-manager's flags anywhere in text: kops has written them
// both as arguments and inside a shell script.
func readManager(cluster, text string) manager {
	m := manager{cluster: cluster, scheme: "https", assumed: text == ""}
	m.ports, _ = portsOf(cluster)
	for _, flag := range regexp.MustCompile(`--([a-z-]+)=([^\s"',\]]+)`).FindAllStringSubmatch(text, -1) {
		name, value := flag[1], flag[2]
		endpoint, _ := layout.ParseEndpoint("https://host:" + value[strings.LastIndexByte(value, ':')+1:])
		port := endpoint.Port // without one, kops's usual one stays
		switch name {
		case "client-urls":
			m.ports.client = cmp.Or(port, m.ports.client)
			if strings.HasPrefix(value, "http://") {
				m.scheme = "http"
			}
		case "peer-urls":
			m.ports.peer = cmp.Or(port, m.ports.peer)
		case "grpc-port":
			m.ports.manager = cmp.Or(port, m.ports.manager)
		case "backup-store":
			m.backupStore = value
		case "dns-suffix":
			m.domain = "." + strings.TrimPrefix(strings.ToLower(value), ".")
		}
	}
	return m
}

// managerIn reads a cluster's manager from the first of its Pods.
func managerIn(pods []corev1.Pod, cluster string) (manager, bool) {
	i := slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.Labels["k8s-app"] == manager{cluster: cluster}.app() })
	if i < 0 {
		return manager{}, false
	}
	var words []string
	for _, c := range pods[i].Spec.Containers {
		words = slices.Concat(words, c.Command, c.Args)
	}
	return readManager(cluster, strings.Join(words, " ")), true
}

func (m manager) app() string { return "etcd-manager-" + m.cluster }

func (m manager) clientURL(host string) string { return urlOf(m.scheme, host, m.ports.client) }

func (m manager) peerURL(host string) string { return urlOf(m.scheme, host, m.ports.peer) }

// clientURLs goes by a member's peer hosts: members may all advertise one client
// host, but never one peer host.
func (m manager) clientURLs(member membership.Member) []string {
	client := layout.Endpoint{Scheme: m.scheme, Port: m.ports.client}
	for _, url := range member.ClientURLs {
		if advertised, ok := layout.ParseEndpoint(url); ok {
			client = advertised
		}
	}
	return client.OnHosts(member.PeerURLs)
}

// seat is the place of the member with that host name.
func (m manager) seat(host string) membership.MemberSpec {
	name, _, _ := strings.Cut(host, ".")
	return membership.MemberSpec{MemberName: name, ClientURL: m.clientURL(host), PeerURL: m.peerURL(host)}
}

func urlOf(scheme, host string, port int) string {
	return layout.Endpoint{Scheme: scheme, Host: host, Port: port}.String()
}
