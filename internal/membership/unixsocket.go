package membership

import "strings"

// UnixSocket is a Unix socket at which etcd serves clients.
type UnixSocket struct {
	Path string
	TLS  bool
}

// ParseUnixSocket reads etcdctl's spellings: unix:PATH, unix://PATH, and unixs for TLS.
func ParseUnixSocket(url string) (UnixSocket, bool) {
	scheme, path, found := strings.Cut(url, ":")
	if !found || scheme != "unix" && scheme != "unixs" {
		return UnixSocket{}, false
	}
	return UnixSocket{Path: strings.TrimPrefix(path, "//"), TLS: scheme == "unixs"}, true
}

// IsUnixSocket reports whether a URL is a Unix socket's.
func IsUnixSocket(url string) bool {
	_, is := ParseUnixSocket(url)
	return is
}
