package inventory

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var hostName = regexp.MustCompile(`^(?i)[a-z0-9_]([a-z0-9_-]*[a-z0-9])?(\.[a-z0-9_]([a-z0-9_-]*[a-z0-9])?)*\.?$`)

// ParseHost checks an IP address or host name, and returns it without brackets.
func ParseHost(text string) (string, error) {
	bare := text
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		bare = text[1 : len(text)-1]
	}
	if ip, err := netip.ParseAddr(bare); err == nil {
		if ip.IsUnspecified() {
			return "", fmt.Errorf("%q is where a server listens; give an address that others can connect to", text)
		}
		return ip.String(), nil
	}
	switch {
	case strings.ContainsAny(text, ":/"):
		return "", fmt.Errorf("%q is not an IP address or host name; give no scheme or port", text)
	case strings.Trim(text, "0123456789.") == "":
		return "", fmt.Errorf("%q is not a valid IP address", text)
	case !hostName.MatchString(text):
		return "", fmt.Errorf("%q is not an IP address or host name", text)
	}
	return text, nil
}

// ParseURL checks an etcd URL and returns it as scheme://host:port. If it has no
// scheme, which etcdctl allows, it is given defaultScheme.
func ParseURL(text, defaultScheme string) (string, error) {
	full := text
	if !strings.Contains(text, "://") {
		full = defaultScheme + "://" + text
	}
	u, err := url.Parse(full)
	switch {
	case strings.Contains(text, "@"):
		return "", errors.New("a URL must not hold a user or password; use --user")
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.RawQuery != "", u.Path != "" && u.Path != "/":
		return "", fmt.Errorf("%q is not a URL such as https://192.0.2.1:2379", text)
	}
	if _, err := ParseHost(u.Hostname()); err != nil {
		return "", fmt.Errorf("in %q, %w", text, err)
	}
	if _, err := parsePort(u.Port()); err != nil {
		return "", fmt.Errorf("%q needs a port from 1 to 65535", text)
	}
	return u.Scheme + "://" + net.JoinHostPort(u.Hostname(), u.Port()), nil
}

func parsePort(text string) (int, error) {
	port, err := strconv.Atoi(text)
	if err != nil || port < 1 || port > 65535 {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", text)
	}
	return port, nil
}

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._-]*$`)

// CheckName rejects what cannot be a machine's or a cluster's name: it ends up in
// member names, etcd's initial cluster list, file names and environment files.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q is not a name: use letters, digits, dots, hyphens and underscores, and start with a letter or digit", name)
	}
	return nil
}

var sshWord = regexp.MustCompile(`^[\pL\pN_:][\pL\pN._:@%+-]*$`)

// CheckSSHWord rejects what cannot be a host or a user for ssh, which may pass either
// on to a shell in a ProxyCommand.
func CheckSSHWord(word string) error {
	if !sshWord.MatchString(word) {
		return fmt.Errorf("%q is not a name for ssh: use letters, digits and . _ : @ %% + -, and do not start with a hyphen", word)
	}
	return nil
}
