//go:build e2e

package chaos

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
)

// A block is how the firewall stops a connection, in nftables' words.
type block string

const (
	drop block = "drop"
	// reset lets its own replies through.
	reset block = "tcp flags & rst == 0 reject with tcp reset"
	// prohibit is firewalld's way, which a caller sees as "no route to host".
	prohibit block = "reject with icmp type host-prohibited"
)

// operator is the caller that stands for quorate's host. The others are machines.
const operator = "quorate"

// firewall stops or diverts one round's connections. All loopback connections
// come from one address, so each caller runs under a group ID of its own, which
// marks the connections that it opens.
type firewall struct {
	t      *testing.T
	table  string
	groups map[string]uint32
}

var lastID atomic.Uint32

func newFirewall(t *testing.T, machines []string) *firewall {
	t.Helper()
	f := &firewall{t: t, table: fmt.Sprintf("round%d", lastID.Add(1)), groups: map[string]uint32{}}
	var marks strings.Builder
	for _, name := range append([]string{operator}, machines...) {
		f.groups[name] = 100000 + lastID.Add(1)
		fmt.Fprintf(&marks, "meta skgid %[1]d ct state new ct mark set %[1]d; ", f.groups[name])
	}
	f.nft(`table ip %s {
		chain out { type filter hook output priority 0; %s}
		chain blocks { type filter hook input priority 0; }
		chain detours { type nat hook output priority -100; }
	}`, f.table, marks.String())
	t.Cleanup(func() { f.nft("delete table ip %s", f.table) })
	return f
}

// enrol makes a command's connections those of the caller.
func (f *firewall) enrol(caller string, cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Gid: f.groups[caller]}}
}

// A route is the connections that a caller opens to a machine: to one port, or to
// all if that is zero.
type route struct {
	caller string
	to     *sandbox.Machine
	port   int
}

// block stops the routes' packets in both directions, on open connections too.
func (f *firewall) block(how block, routes ...route) {
	var rules []string
	for _, r := range routes {
		match := fmt.Sprintf("meta l4proto tcp ct mark %d ct original ip daddr %s", f.groups[r.caller], r.to.Address)
		if r.port != 0 {
			match += fmt.Sprint(" ct original proto-dst ", r.port)
		}
		rules = append(rules, fmt.Sprintf("add rule ip %s blocks %s %s", f.table, match, how))
	}
	f.nft("%s", strings.Join(rules, "\n"))
}

// divert sends a route's new connections to a listener on 127.0.0.1.
func (f *firewall) divert(r route, to net.Listener) {
	f.nft("add rule ip %s detours meta skgid %d ip daddr %s tcp dport %d redirect to :%d",
		f.table, f.groups[r.caller], r.to.Address, r.port, to.Addr().(*net.TCPAddr).Port)
}

func (f *firewall) heal() {
	f.nft("flush chain ip %[1]s blocks; flush chain ip %[1]s detours", f.table)
}

func (f *firewall) nft(format string, args ...any) {
	f.t.Helper()
	rig.Configure(f.t, "echo '"+fmt.Sprintf(format, args...)+"' | nft --file -")
}
