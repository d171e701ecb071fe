//go:build e2e

package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func hostName(m *sandbox.Machine) string { return m.Name + ".chaos.test" }

// advertiseNames makes members that have yet to start go by host names.
func advertiseNames(t *testing.T, cp *sandbox.ControlPlane) {
	t.Helper()
	for _, c := range cp.Clusters {
		for _, m := range c.Seats() {
			name, address := hostName(m.Machine), m.Machine.Address
			m.ListenClientURLs, m.ClientURL = m.ClientURL, strings.Replace(m.ClientURL, address, name, 1)
			m.ListenPeerURLs, m.PeerURL = m.PeerURL, strings.Replace(m.PeerURL, address, name, 1)
			if cp.PKI != nil {
				// etcd wants a peer's source address in its certificate.
				pair, err := cp.PKI.Issue(sandbox.CertSpec{CommonName: m.Name, Hosts: []string{name, address, "127.0.0.1"}})
				sandboxtest.Check(t, err)
				m.Server, m.Peer = pair, pair
			}
		}
	}
}

// resolver is a directory of files that a command sees in place of those in /etc.
// They allow only the hosts file, so no DNS query is ever made.
type resolver struct {
	t   *testing.T
	dir string
}

func newResolver(t *testing.T) resolver {
	t.Helper()
	r := resolver{t, t.TempDir()}
	r.write("nsswitch.conf", "hosts: files\n")
	r.write("resolv.conf", "nameserver 127.0.0.1\n")
	return r
}

// know makes just these machines' names resolve.
func (r resolver) know(machines []*sandbox.Machine) {
	var hosts strings.Builder
	for _, m := range machines {
		fmt.Fprintln(&hosts, m.Address, hostName(m))
	}
	r.write("hosts", hosts.String())
}

func (r resolver) write(name, text string) {
	r.t.Helper()
	sandboxtest.Check(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}

// serve makes a command use the resolver.
func (r resolver) serve(cmd *exec.Cmd) {
	through(cmd, "unshare", "--mount", "sh", "-ec",
		`for file in "$0"/*; do mount --bind "$file" "/etc/${file##*/}"; done; exec "$@"`, r.dir)
}

// through starts a command by way of another, which must end by executing it.
func through(cmd *exec.Cmd, wrapper ...string) {
	cmd.Args = slices.Concat(wrapper, []string{cmd.Path}, cmd.Args[1:])
	cmd.Path, cmd.Err = exec.LookPath(wrapper[0])
}
