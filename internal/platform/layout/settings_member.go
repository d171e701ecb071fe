package layout

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Name is the member's name.
func (s Settings) Name() string { return cmp.Or(s["name"], "default") }

// DataDir is the data directory as etcd is told it, which may be a relative path.
func (s Settings) DataDir() string { return cmp.Or(s["data-dir"], s.Name()+".etcd") }

// Peer is where etcd tells its peers to find it.
func (s Settings) Peer() Endpoint {
	return firstEndpoint(cmp.Or(s["initial-advertise-peer-urls"], "http://localhost:2380"))
}

func firstEndpoint(list string) Endpoint {
	first, _, _ := strings.Cut(list, ",")
	e, _ := ParseEndpoint(strings.TrimSpace(first))
	return e
}

// Changes returns the settings that do not fit a member of that name at those peer
// URLs, whose data is to stay in dataDir.
func (s Settings) Changes(name string, peerURLs []string, dataDir string) []membership.Setting {
	var changes []membership.Setting
	change := func(flag, from, to string) {
		if from != to {
			changes = append(changes, membership.Setting{Flag: flag, Value: to})
		}
	}
	change("name", s.Name(), name)
	if s["data-dir"] == "" && s.Name() != name {
		change("data-dir", "", dataDir) // the default follows the name
	}
	if s.IsOn("force-new-cluster") {
		change("force-new-cluster", "true", "false")
	}
	old, peer := s.Peer(), firstEndpoint(strings.Join(peerURLs, ","))
	if old == peer {
		return changes
	}
	change("initial-advertise-peer-urls", "", strings.Join(peerURLs, ","))
	if listen := s["listen-peer-urls"]; listen == "" || old.Port != peer.Port || old.Host == "localhost" {
		change("listen-peer-urls", listen, ListenURL(peer.String()))
	} else {
		change("listen-peer-urls", listen, moveURLs(listen, old.Host, listenHost(peer.Host)))
	}
	if old.Host != "localhost" && old.Host != "127.0.0.1" { // what served only its own host keeps to that
		for _, flag := range []string{"listen-client-urls", "listen-client-http-urls", "listen-metrics-urls"} {
			change(flag, s[flag], moveURLs(s[flag], old.Host, listenHost(peer.Host)))
		}
		change("advertise-client-urls", s["advertise-client-urls"], moveURLs(s["advertise-client-urls"], old.Host, peer.Host))
	}
	return changes
}

// moveURLs changes one host in a list of URLs.
func moveURLs(list, from, to string) string {
	urls := strings.Split(list, ",")
	for i, raw := range urls {
		if e, ok := ParseEndpoint(strings.TrimSpace(raw)); ok && e.Host == from {
			e.Host = to
			urls[i] = e.String()
		}
	}
	return strings.Join(urls, ",")
}

// listenHost is what etcd can bind for a host, since it binds no name but localhost.
func listenHost(host string) string {
	if _, err := netip.ParseAddr(host); err != nil && host != "localhost" {
		return "0.0.0.0"
	}
	return host
}

// ListenURL is what etcd must listen on to be reached at a URL.
func ListenURL(raw string) string {
	e, _ := ParseEndpoint(raw)
	return moveURLs(raw, e.Host, listenHost(e.Host))
}
