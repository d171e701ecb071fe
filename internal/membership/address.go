package membership

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// UsualPeerPort is etcd's default.
const UsualPeerPort = 2380

// Address is a parsed URL in the one spelling that can be compared exactly.
type Address struct {
	Scheme, Host string
	Port         int
}

// ParseAddress returns the zero Address for what is not a URL.
func ParseAddress(raw string) Address {
	u, err := url.Parse(raw)
	if err != nil {
		return Address{}
	}
	port, _ := strconv.Atoi(u.Port()) // no port is port 0
	return Address{u.Scheme, canonicalHost(u.Hostname()), port}
}

// sameSocket reports whether a and b are one host and port.
func (a Address) sameSocket(b Address) bool {
	return a.Host != "" && a.Host == b.Host && a.Port == b.Port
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

// typedHost is a host that an operator gave, in the spelling that can be compared.
func typedHost(word string) string { return canonicalHost(strings.Trim(word, "[]")) }

// namesHost reports whether a word is that host, or its name without the domain.
// DNS is not asked: a wrong answer would pick another machine.
func namesHost(word, host string) bool {
	word, host = typedHost(word), canonicalHost(host)
	short, _, _ := strings.Cut(host, ".")
	return word != "" && (word == host || word == short && !isIP(host))
}

// IsAddress reports whether a word says where a machine is, and so cannot be its
// only name: an IP address with or without a port, a URL, or localhost.
func IsAddress(word string) bool {
	return isIP(typedHost(word)) || IsLocalHost(typedHost(word)) || strings.Contains(word, ":")
}

// IsLocalHost reports whether a host means a different machine on every machine.
func IsLocalHost(host string) bool {
	return slices.Contains([]string{"localhost", "127.0.0.1", "::1", "0.0.0.0", "::"}, host)
}

// IsLocal reports whether a URL is at such a host, or is a Unix socket.
func IsLocal(url string) bool { return IsLocalHost(ParseAddress(url).Host) || IsUnixSocket(url) }

// HasSocket reports whether one of urls has the host and port of raw.
func HasSocket(urls []string, raw string) bool {
	want := ParseAddress(raw)
	return slices.ContainsFunc(urls, func(u string) bool { return ParseAddress(u).sameSocket(want) })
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
	if own := m.Members[s.Name].PeerURL; own != "" {
		return HasSocket(peerURLs, own)
	}
	return slices.ContainsFunc(peerURLs, func(u string) bool {
		host := ParseAddress(u).Host
		return slices.ContainsFunc(m.Addresses, func(a string) bool { return canonicalHost(a) == host })
	})
}
