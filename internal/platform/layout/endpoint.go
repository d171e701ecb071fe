package layout

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Endpoint is an http or https URL with a host and a port.
type Endpoint struct {
	Scheme, Host string
	Port         int
}

// ParseEndpoint reports false for anything else, and for a URL that still holds
// a variable.
func ParseEndpoint(raw string) (Endpoint, bool) {
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsFunc(u.Host, notInHost) {
		return Endpoint{}, false
	}
	if _, err := netip.ParseAddr(u.Hostname()); err != nil && strings.Contains(u.Hostname(), ":") {
		return Endpoint{}, false
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	if err != nil || port == 0 {
		return Endpoint{}, false
	}
	return Endpoint{u.Scheme, u.Hostname(), int(port)}, true
}

// notInHost matches an unexpanded variable, and what no URL can spell.
func notInHost(r rune) bool { return r == '$' || r <= ' ' || r > '~' }

// Address is the host and port, as for dialling.
func (e Endpoint) Address() string { return net.JoinHostPort(e.Host, strconv.Itoa(e.Port)) }

func (e Endpoint) String() string { return (&url.URL{Scheme: e.Scheme, Host: e.Address()}).String() }

// Loopback reports whether e is on whichever host dials it.
func (e Endpoint) Loopback() bool {
	ip, _ := netip.ParseAddr(e.Host)
	return ip.IsLoopback() || strings.EqualFold(e.Host, "localhost")
}

// Localhost reports whether e has one of the names that every host has for itself.
// Any other loopback address is one that somebody chose.
func (e Endpoint) Localhost() bool {
	return e.Host == "127.0.0.1" || e.Host == "::1" || strings.EqualFold(e.Host, "localhost")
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
