//go:build e2e

package chaos

import (
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
)

// firewall drops packets between members. All loopback connections come from one
// address, so each machine runs etcd under a group ID of its own, which marks
// the connections that it opens.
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
	for _, name := range machines {
		f.groups[name] = 100000 + lastID.Add(1)
		fmt.Fprintf(&marks, "meta skgid %[1]d ct state new ct mark set %[1]d; ", f.groups[name])
	}
	f.nft(`table ip %s {
		set cuts { typeof ct mark . ip daddr; }
		chain out { type filter hook output priority 0; %s}
		chain in { type filter hook input priority 0; ct mark . ct original ip daddr @cuts drop; }
	}`, f.table, marks.String())
	t.Cleanup(func() { f.nft("delete table ip %s", f.table) })
	return f
}

// prepare is a [sandbox.Process.Prepare].
func (f *firewall) prepare(m *sandbox.Member, cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Gid: f.groups[m.Machine.Name]}}
}

// cut silences every connection between a machine and its peers, in both directions.
func (f *firewall) cut(m *sandbox.Machine, peers ...*sandbox.Machine) {
	var cuts []string
	for _, peer := range peers {
		cuts = append(cuts,
			fmt.Sprintf("%d . %s", f.groups[m.Name], peer.Address),
			fmt.Sprintf("%d . %s", f.groups[peer.Name], m.Address))
	}
	if len(cuts) > 0 {
		f.nft("add element ip %s cuts { %s }", f.table, strings.Join(cuts, ", "))
	}
}

func (f *firewall) heal() { f.nft("flush set ip %s cuts", f.table) }

func (f *firewall) nft(format string, args ...any) {
	f.t.Helper()
	rig.Configure(f.t, "echo '"+fmt.Sprintf(format, args...)+"' | nft --file -")
}
