package sandbox

import (
	"cmp"
	"strings"
)

// Config is a member's etcd settings.
type Config struct {
	Name    string
	DataDir string
	// ClientURL and PeerURL are advertised. They are also listened on, unless
	// the comma-separated ListenClientURLs and ListenPeerURLs say otherwise.
	ClientURL, PeerURL               string
	ListenClientURLs, ListenPeerURLs string
	// InitialCluster defaults to this member alone, and InitialClusterState to
	// "new". etcd ignores both once the data directory is in use.
	InitialCluster, InitialClusterState string
	// Server and Peer turn on mutual TLS for clients and for peers.
	Server, Peer KeyPair
	// Flags come last, and so override the rest.
	Flags []string
}

// args is the command line, in flags that etcd 3.4 to 3.7 all know.
func (c Config) args() []string {
	args := []string{
		"--name=" + c.Name,
		"--data-dir=" + c.DataDir,
		"--advertise-client-urls=" + c.ClientURL,
		"--listen-client-urls=" + cmp.Or(c.ListenClientURLs, c.ClientURL),
		"--initial-advertise-peer-urls=" + c.PeerURL,
		"--listen-peer-urls=" + cmp.Or(c.ListenPeerURLs, c.PeerURL),
		"--initial-cluster=" + cmp.Or(c.InitialCluster, c.Name+"="+c.PeerURL),
		"--initial-cluster-state=" + cmp.Or(c.InitialClusterState, "new"),
		"--bcrypt-cost=4",
	}
	args = append(args, c.Server.serverFlags("--")...)
	args = append(args, c.Peer.serverFlags("--peer-")...)
	return append(args, c.Flags...)
}

// setEnv applies those of the KEY=value pairs that tell etcd how to join.
func (c *Config) setEnv(env []string) {
	fields := map[string]*string{
		"ETCD_NAME":                        &c.Name,
		"ETCD_INITIAL_CLUSTER":             &c.InitialCluster,
		"ETCD_INITIAL_CLUSTER_STATE":       &c.InitialClusterState,
		"ETCD_INITIAL_ADVERTISE_PEER_URLS": &c.PeerURL,
		"ETCD_ADVERTISE_CLIENT_URLS":       &c.ClientURL,
	}
	for _, pair := range env {
		if key, value, _ := strings.Cut(pair, "="); fields[key] != nil && value != "" {
			*fields[key] = value
		}
	}
}
