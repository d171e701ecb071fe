package layout

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
)

// Settings are a process's options, by their flag names without dashes.
type Settings map[string]string

// ReadEtcdConfig reads a file in the format of etcd's --config-file.
func ReadEtcdConfig(file document.File) (Settings, error) {
	documents, err := file.YAML()
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 || documents[0].Kind != yaml.MappingNode {
		return nil, file.Errorf(nil, "not an etcd configuration, which is one YAML mapping")
	}
	settings := Settings{}
	for prefix, section := range map[string]*yaml.Node{
		"":      documents[0],
		"peer-": document.Field(documents[0], "peer-transport-security"),
	} {
		for key, value := range document.Fields(section) {
			settings[prefix+key.Value] = document.Text(value)
		}
	}
	for key, value := range document.Fields(document.Field(documents[0], "client-transport-security")) {
		settings[key.Value] = document.Text(value)
	}
	return settings, nil
}

// URLs returns the comma-separated URLs of a setting, which may be unset.
func (s Settings) URLs(name string) ([]string, error) {
	var urls []string
	for raw := range strings.SplitSeq(s[name], ",") {
		raw = strings.TrimSpace(raw)
		if raw == "" || strings.HasPrefix(raw, "unix") {
			continue // a socket inside a container is no way in
		}
		if _, ok := ParseEndpoint(raw); !ok {
			return nil, fmt.Errorf("%s: %q is not a URL of the form https://HOST:PORT", name, raw)
		}
		urls = append(urls, raw)
	}
	return urls, nil
}

// InitialPeers returns the peer URLs in initial-cluster: the members that there
// were when this one joined.
func (s Settings) InitialPeers() []string {
	var urls []string
	for entry := range strings.SplitSeq(s["initial-cluster"], ",") {
		if _, raw, ok := strings.Cut(entry, "="); ok {
			urls = append(urls, strings.TrimSpace(raw))
		}
	}
	return urls
}

// Endpoint is an http or https URL with a host and a port.
type Endpoint struct {
	Scheme, Host string
	Port         int
}

// ParseEndpoint reports false for anything else, and for a URL that still holds
// a variable.
func ParseEndpoint(raw string) (Endpoint, bool) {
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(u.Host, "$") {
		return Endpoint{}, false
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	if err != nil || port == 0 {
		return Endpoint{}, false
	}
	return Endpoint{u.Scheme, u.Hostname(), int(port)}, true
}

// Address is the host and port, as for dialling.
func (e Endpoint) Address() string { return net.JoinHostPort(e.Host, strconv.Itoa(e.Port)) }

func (e Endpoint) String() string { return e.Scheme + "://" + e.Address() }

// Loopback reports whether e is on whichever host dials it.
func (e Endpoint) Loopback() bool {
	ip, _ := netip.ParseAddr(e.Host)
	return ip.IsLoopback() || strings.EqualFold(e.Host, "localhost")
}

// OnHosts returns e moved to the host of each of urls, without repeats. It
// guesses members' client URLs from their peer URLs.
func (e Endpoint) OnHosts(urls []string) []string {
	var moved []string
	for _, raw := range urls {
		if other, ok := ParseEndpoint(raw); ok {
			e.Host = other.Host
			if !slices.Contains(moved, e.String()) {
				moved = append(moved, e.String())
			}
		}
	}
	return moved
}
