package layout

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// defaultClientURL is where etcd listens, and says that it does, when it is not told.
const defaultClientURL = "http://localhost:2379"

// Cluster is the way to the service's cluster from its host.
func (s EtcdService) Cluster(name string) (Cluster, error) {
	advertised, err := s.Settings.clientURLs("advertise-client-urls")
	if err != nil {
		return Cluster{}, fmt.Errorf("%s: %w", s.Source(), err)
	}
	listeners, err := s.Settings.clientURLs("listen-client-urls")
	if err != nil {
		return Cluster{}, fmt.Errorf("%s: %w", s.Source(), err)
	}
	if s.Settings["advertise-client-urls"] == "" {
		advertised = listeners
	}
	// A certificate is sure to name only what is advertised. A plain listener needs none.
	plain := seq.Filter(listeners, func(url string) bool { return strings.HasPrefix(url, "http:") || strings.HasPrefix(url, "unix:") })
	c := Cluster{Spec: membership.ClusterSpec{Name: name, ClientScheme: "http", ClientPort: 2379}, Endpoints: advertised}
	if i := slices.IndexFunc(advertised, func(url string) bool { return !membership.IsUnixSocket(url) }); i >= 0 {
		first, _ := ParseEndpoint(advertised[i])
		c.Spec.ClientScheme, c.Spec.ClientPort = first.Scheme, first.Port
	}
	if len(plain) > 0 && !slices.ContainsFunc(plain, func(url string) bool { return slices.Contains(advertised, url) }) {
		c.Endpoints = append(c.Endpoints, plain[0])
	}
	if c.Spec.ClientScheme == "https" {
		c.Credentials, c.NoCredentials = s.credentials()
		c.CredentialsOptional = len(plain) > 0
	}
	c.Fallbacks = func() []string {
		peers := s.Root.RecordedPeers(s.hostPath(s.Settings.DataDir()))
		if len(peers) == 0 {
			peers = s.Settings.InitialPeers()
		}
		peers = seq.Filter(peers, func(url string) bool { return !membership.IsLocal(url) })
		return slices.Concat(listeners, Endpoint{Scheme: c.Spec.ClientScheme, Port: c.Spec.ClientPort}.OnHosts(peers))
	}
	return c, nil
}

// clientURLs returns a setting's URLs as they are dialled on the host itself.
func (s Settings) clientURLs(name string) ([]string, error) {
	urls, err := s.URLs(name)
	for i, raw := range urls {
		e, _ := ParseEndpoint(raw)
		if ip, _ := netip.ParseAddr(e.Host); ip.IsUnspecified() {
			e.Host = "127.0.0.1"
		}
		urls[i] = e.String()
	}
	for raw := range strings.SplitSeq(s[name], ",") {
		if socket, is := membership.ParseUnixSocket(strings.TrimSpace(raw)); is && len(urls) == 0 && strings.HasPrefix(socket.Path, "/") {
			urls = append(urls, strings.TrimSpace(raw))
		}
	}
	if len(urls) == 0 {
		urls = []string{defaultClientURL}
	}
	return urls, err
}

// ListensOn reports whether etcd serves clients at a port, and whether on loopback.
func (s Settings) ListensOn(port int) (anywhere, loopback bool) {
	urls, _ := s.clientURLs("listen-client-urls") // etcd would not start with a bad one
	for _, raw := range urls {
		if e, _ := ParseEndpoint(raw); e.Port == port {
			anywhere, loopback = true, loopback || e.Localhost()
		}
	}
	return anywhere, loopback
}

// ClientListeners is where etcd serves clients, as its settings spell it.
func (s Settings) ClientListeners() string { return cmp.Or(s["listen-client-urls"], defaultClientURL) }

// Self is the member that the service runs, as far as its settings say.
func (s EtcdService) Self() (membership.Self, error) {
	urls, err := s.Settings.URLs("initial-advertise-peer-urls")
	if err != nil {
		return membership.Self{}, fmt.Errorf("%s: %w", s.Source(), err)
	}
	return membership.Self{Name: s.Settings["name"], PeerURLs: urls}, nil
}
