package membership

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// usualPeerPort is etcd's default.
const usualPeerPort = 2380

// address is a parsed URL in the one spelling that can be compared exactly.
type address struct {
	scheme, host string
	port         int
}

// parseAddress returns the zero address for what is not a URL.
func parseAddress(raw string) address {
	u, err := url.Parse(raw)
	if err != nil {
		return address{}
	}
	port, _ := strconv.Atoi(u.Port()) // no port is port 0
	return address{u.Scheme, canonicalHost(u.Hostname()), port}
}

// sameSocket reports whether a and b are one host and port.
func (a address) sameSocket(b address) bool {
	return a.host != "" && a.host == b.host && a.port == b.port
}

func canonicalHost(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// isLocalHost reports whether a host means a different machine on every machine.
func isLocalHost(host string) bool {
	return slices.Contains([]string{"localhost", "127.0.0.1", "::1", "0.0.0.0", "::"}, host)
}

func isLocal(url string) bool { return isLocalHost(parseAddress(url).host) }

// hasSocket reports whether one of urls has the host and port of raw.
func hasSocket(urls []string, raw string) bool {
	want := parseAddress(raw)
	return slices.ContainsFunc(urls, func(u string) bool { return parseAddress(u).sameSocket(want) })
}

func machineURL(scheme string, m *Machine, port int) string {
	if len(m.Addresses) == 0 || scheme == "" || port == 0 {
		return ""
	}
	return scheme + "://" + net.JoinHostPort(m.Addresses[0], strconv.Itoa(port))
}

// hosts reports whether one of a member's peer URLs is on m. A machine that
// spells out its peer URL may share its host, so then the port counts too.
func (s ClusterSpec) hosts(m *Machine, peerURLs []string) bool {
	if own := m.Seats[s.Name].PeerURL; own != "" {
		return hasSocket(peerURLs, own)
	}
	return slices.ContainsFunc(peerURLs, func(u string) bool {
		host := parseAddress(u).host
		return slices.ContainsFunc(m.Addresses, func(a string) bool { return canonicalHost(a) == host })
	})
}
