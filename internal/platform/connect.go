package platform

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// connect joins what was detected of a cluster with what the operator gave.
func (s *site) connect(ctx context.Context, cluster layout.Cluster) (etcdadmin.Config, membership.ClusterSpec, error) {
	spec, given := cluster.Spec, s.opts.Connection
	given.Endpoints = nil
	for _, raw := range s.opts.Connection.Endpoints {
		url, err := controlplane.ParseEndpoint(raw, spec.ClientScheme)
		if err == nil && membership.IsUnixSocket(url) && len(s.layout.Clusters) > 1 {
			err = fmt.Errorf("the socket %s cannot stand for the several clusters of %s", url, s.name)
		}
		if err != nil {
			return etcdadmin.Config{}, spec, fmt.Errorf("--endpoints: %w", err)
		}
		given.Endpoints = append(given.Endpoints, url)
	}
	if len(given.Endpoints) > 0 {
		// A cluster on plain HTTP beside others on TLS keeps its scheme, and they theirs.
		if first, ok := layout.ParseEndpoint(given.Endpoints[0]); ok && s.clusterAt(first.Port).Spec.ClientScheme == spec.ClientScheme {
			spec.ClientScheme = first.Scheme
		}
	}
	if len(s.layout.Clusters) > 1 {
		// The clusters share their machines, and differ by port.
		given.Endpoints = layout.Endpoint{Scheme: spec.ClientScheme, Port: spec.ClientPort}.OnHosts(given.Endpoints)
	}

	detected := controlplane.Connection{Endpoints: cluster.Endpoints}
	if lack := cluster.NoCredentials; lack != nil && spec.ClientScheme != "http" && given.Cert == "" && given.Minted == nil {
		if !cluster.CredentialsOptional {
			return etcdadmin.Config{}, spec, lack
		}
		s.layout.Notes = append(s.layout.Notes, "Only URLs without TLS can be used: "+strings.Join(strings.Fields(lack.Error()), " "))
	}
	switch files := cluster.Credentials; {
	case spec.ClientScheme == "http":
	case s.onHost:
		detected.CACert, detected.Cert, detected.Key = s.locate(files.CA), s.locate(files.Cert), s.locate(files.Key)
	case given.HasCertificates() || given.SkipVerify:
	case files.CA != "":
		return etcdadmin.Config{}, spec, s.needCredentials(files)
	}
	config, resolved, err := given.Or(detected).Resolve(spec.Name)
	if err != nil {
		return config, spec, fmt.Errorf("%s, cluster %s: %w", s.name, spec.Name, err)
	}
	spec.EtcdctlFlags = resolved.EtcdctlFlags
	config.TLS.ServerName, config.ClientURLs, config.Dial = cmp.Or(given.ServerName, cluster.ServerName), cluster.ClientURLs, s.dialer.Dial

	alive := func(url string) bool { return s.alive(ctx, url, config.TLS) }
	if len(given.Endpoints) == 0 && cluster.Fallbacks != nil && !slices.ContainsFunc(config.Endpoints, alive) {
		config.Endpoints = slices.Concat(config.Endpoints, cluster.Fallbacks())
	}
	return config, spec, nil
}

// clusterAt returns the cluster that serves on a port, or else the first.
func (s *site) clusterAt(port int) layout.Cluster {
	i := slices.IndexFunc(s.layout.Clusters, func(c layout.Cluster) bool { return c.Spec.ClientPort == port })
	return s.layout.Clusters[max(i, 0)]
}

// locate is [layout.Root.Path] for a file that may be unset.
func (s *site) locate(hostPath string) string {
	if hostPath == "" {
		return ""
	}
	return s.root.Path(hostPath)
}

func (s *site) needCredentials(files layout.Credentials) error {
	text := fmt.Sprintf("etcd does not accept a kubeconfig's credentials. Copy these from a %s control-plane host, and give them as\n  --cacert  %s",
		s.name, files.CA)
	if files.Cert != "" {
		text += fmt.Sprintf("\n  --cert    %s\n  --key     %s", files.Cert, files.Key)
	}
	return fmt.Errorf("%s\nOr run quorate on that host, where it needs no flags", text)
}

// alive reports whether a process is serving at url. The kernel accepts
// connections for a frozen one, so it takes a handshake to tell.
func (s *site) alive(ctx context.Context, url string, config *tls.Config) bool {
	if membership.IsUnixSocket(url) {
		return true // the probe will tell
	}
	ctx, cancel := context.WithTimeout(ctx, s.opts.ProbeTimeout/4)
	defer cancel()
	endpoint, _ := layout.ParseEndpoint(url)
	conn, err := s.dialer.Dial(ctx, endpoint.Address())
	if err != nil {
		return false
	}
	if endpoint.Scheme == "https" {
		config = config.Clone()
		config.ServerName = cmp.Or(config.ServerName, endpoint.Host)
		secure := tls.Client(conn, config)
		conn, err = secure, secure.HandshakeContext(ctx)
	}
	_ = conn.Close() // nothing was sent
	return err == nil
}

// ownHosts lists the addresses by which the host's own members are known.
func (s *site) ownHosts() []string {
	var hosts []string
	urls := s.layout.SelfPeerURLs
	if len(urls) == 0 && s.layout.SelfName != "" {
		// The endpoints are then the member's own, and localhost says nothing.
		urls = slices.DeleteFunc(slices.Clone(s.layout.Clusters[0].Endpoints), func(url string) bool {
			endpoint, _ := layout.ParseEndpoint(url)
			return endpoint.Localhost()
		})
	}
	for _, url := range urls {
		endpoint, _ := layout.ParseEndpoint(url)
		if s.layout.Resolve != nil {
			endpoint.Host = cmp.Or(s.layout.Resolve(endpoint.Host), endpoint.Host)
		}
		hosts = append(hosts, endpoint.Host)
	}
	return hosts
}

// runsOnHost reports whether this process has a control-plane host's network.
// Under --root it may have only the files.
func (s *site) runsOnHost() bool {
	if !s.onHost || s.root == "" {
		return s.onHost
	}
	local, _ := net.InterfaceAddrs() // without them, the dialer finds out for itself
	return slices.ContainsFunc(s.ownHosts(), func(host string) bool {
		ip, _ := netip.ParseAddr(host)
		return ip.IsLoopback() || slices.ContainsFunc(local, func(a net.Addr) bool { return strings.HasPrefix(a.String(), host+"/") })
	})
}
