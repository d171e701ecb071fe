package kubeadm

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/seq"
)

const overridesFlag = "etcd-servers-overrides"

// override is a further etcd cluster, to which API servers send some resources.
type override struct {
	// resources are written GROUP/RESOURCE. The first names the cluster.
	resources []string
	// servers is not empty.
	servers     []layout.Endpoint
	credentials layout.Credentials
	// mainPorts are those of the API server's --etcd-servers.
	mainPorts []int
}

// overrides holds each cluster once, however many entries lead to it.
type overrides []override

// add reads an API server's flag. Where that says localhost it means host, unless
// host is empty.
func (all *overrides) add(api process, host string) error {
	var mainPorts []int
	for raw := range strings.SplitSeq(api.settings["etcd-servers"], ",") {
		if server, ok := layout.ParseEndpoint(raw); ok {
			mainPorts = append(mainPorts, server.Port)
		}
	}
	scheme := "https://" // of a server that has none: etcd's client goes by its credentials
	if api.etcdClient() == (layout.Credentials{}) {
		scheme = "http://"
	}
	for entry := range strings.SplitSeq(api.settings[overridesFlag], ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		resource, urls, _ := strings.Cut(entry, "#")
		o := override{resources: []string{resource}, credentials: api.etcdClient(), mainPorts: mainPorts}
		for raw := range strings.SplitSeq(urls, ";") {
			if !strings.Contains(raw, "://") {
				raw = scheme + raw
			}
			server, ok := layout.ParseEndpoint(raw)
			if !ok || !strings.Contains(strings.TrimRight(resource, "/"), "/") {
				return fmt.Errorf("%w: --%s has %q, which is not of the form GROUP/RESOURCE#https://HOST:PORT", layout.ErrUncovered, overridesFlag, entry)
			}
			if server.Localhost() {
				server.Host = cmp.Or(host, server.Host)
			}
			o.servers = append(o.servers, server)
		}
		all.merge(o)
	}
	return nil
}

// merge takes two entries for one cluster if they share a server, or a resource and
// a port: each API server may name only the member beside it.
func (all *overrides) merge(o override) {
	for i := range *all {
		known := &(*all)[i]
		if overlap(known.servers, o.servers) || overlap(known.resources, o.resources) && known.port() == o.port() {
			known.resources, known.servers = union(known.resources, o.resources), union(known.servers, o.servers)
			return
		}
	}
	*all = append(*all, o)
}

func overlap[T comparable](a, b []T) bool {
	return slices.ContainsFunc(a, func(item T) bool { return slices.Contains(b, item) })
}

func union[T comparable](a, b []T) []T {
	return append(a, slices.DeleteFunc(slices.Clone(b), func(item T) bool { return slices.Contains(a, item) })...)
}

func (o override) name() string { return path.Base(o.resources[0]) }
func (o override) port() int    { return o.servers[0].Port }

// besideMain reports whether the cluster could share hosts with the main one. On
// that one's port it is either elsewhere, or the main cluster itself.
func (o override) besideMain() bool { return !slices.Contains(o.mainPorts, o.port()) }

func (o override) urls() []string {
	return seq.Map(o.servers, layout.Endpoint.String)
}

// namesAny reports whether any server is plainly on one of the hosts.
func (o override) namesAny(hosts []string) bool {
	return slices.ContainsFunc(o.servers, func(server layout.Endpoint) bool {
		return server.Localhost() || slices.ContainsFunc(hosts, func(host string) bool { return strings.EqualFold(host, server.Host) })
	})
}

// mayRunOn is false only if every server is known to be on some other host.
func (o override) mayRunOn(ctx context.Context, hosts []string) bool {
	if o.namesAny(hosts) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var theirs []string
	for _, server := range o.servers {
		addresses := resolve(ctx, server.Host)
		if len(addresses) == 0 {
			return true
		}
		theirs = append(theirs, addresses...)
	}
	return slices.ContainsFunc(hosts, func(host string) bool { return overlap(resolve(ctx, host), theirs) })
}

const lookupTimeout = 2 * time.Second

// lookupHost is replaced in tests.
var lookupHost = net.DefaultResolver.LookupHost

func resolve(ctx context.Context, host string) []string {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []string{ip.String()}
	}
	addresses, _ := lookupHost(ctx, host) // the caller knows what to make of none
	return addresses
}

// include adds to the layout each cluster that shares the hosts of its main one.
// A cluster on other hosts is only mentioned: these machines are not its inventory,
// and a name that both clusters use would stand for two machines.
func (all overrides) include(ctx context.Context, l *layout.Layout, hosts []string) {
	main := l.Clusters[0]
	for _, o := range all {
		switch {
		case !o.mayRunOn(ctx, hosts):
			l.Notes = append(l.Notes, fmt.Sprintf("Not covered: the etcd for %s, which is on other hosts. Check it separately, with --endpoints %s",
				o.name(), strings.Join(o.urls(), ",")))
			continue
		case o.port() == main.Spec.ClientPort || !o.besideMain():
			if !o.namesAny(hosts) {
				l.Notes = append(l.Notes, fmt.Sprintf("The etcd for %s at %s is assumed to be the main cluster. If it is not, check it separately, with --endpoints",
					o.name(), strings.Join(o.urls(), ",")))
			}
			continue
		case slices.ContainsFunc(l.Clusters, func(c layout.Cluster) bool { return c.Spec.ClientPort == o.port() }):
			continue
		}
		// Its Pod may have any name, but main's is on the same network, and so leads there too.
		cluster := layout.Cluster{Spec: membership.ClusterSpec{Name: o.name()}, Credentials: cmp.Or(o.credentials, main.Credentials), Pod: main.Pod}
		if slices.ContainsFunc(l.Clusters, func(c layout.Cluster) bool { return c.Spec.Name == o.name() }) {
			cluster.Spec.Name = fmt.Sprintf("%s-%d", o.name(), o.port())
		}
		serveAt(&cluster, o.urls())
		l.Clusters = append(l.Clusters, cluster)
		if l.Platform.JoinAdvice != "" {
			l.Platform.JoinAdvice += fmt.Sprintf(". kubeadm adds no member to %s: add that one yourself", cluster.Spec.Name)
		}
		l.Platform.Aftercare += fmt.Sprintf(" Stop the host's etcd for %s too, and take it out of every API server's --%s.", cluster.Spec.Name, overridesFlag)
	}
	if l.Machines != nil {
		l.Machines = machinesOf(seq.Map(l.Clusters[1:], func(c layout.Cluster) membership.ClusterSpec { return c.Spec }))
	}
}

// hostsOf returns the host of each URL.
func hostsOf(urls []string) []string {
	var hosts []string
	for _, url := range urls {
		if endpoint, ok := layout.ParseEndpoint(url); ok {
			hosts = append(hosts, endpoint.Host)
		}
	}
	return hosts
}
