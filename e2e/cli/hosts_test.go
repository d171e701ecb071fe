package cli_test

import (
	"os"
	"path/filepath"
	"slices"

	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// standIns play machines with systemd. A machine's files are under $HOSTS, and
// systemctl starts the sandbox's etcd with nothing but what was put there.
var standIns = map[string]string{
	"sudo": `exec "$@"`,
	"ssh": `while :; do case $1 in -o) shift 2 ;; -n) shift ;; *) break ;; esac; done
export HOST="$HOSTS/$1"; shift
unset $(env | grep -o -e '^ETCD_[A-Z_]*' -e '^QUORATE_[A-Z_]*')
exec sh -c "$(printf %s "$*" | sed -E "s# /(etc|var)/# $HOST/\1/#g")"`,
	"systemctl": `for unit; do :; done
export QUORATE_CLUSTER="${unit#etcd@}" QUORATE_MACHINE="$(cat "$HOST/etc/hostname")"
case $1 in
is-active) exit 3 ;;
enable | start) set -a; . "$HOST/etc/etcd/$QUORATE_CLUSTER.join.env"; eval "$START" ;;
disable) eval "$STOP" ;;
restart) eval "$STOP"; eval "$START" ;;
*) exit 1 ;;
esac`,
}

// hostRoot is where the stand-ins keep a machine's files.
func (p plane) hostRoot(machine string) string {
	return filepath.Join(p.Dir, "hosts", p.Machine(machine).Address)
}

// operatorShell has the stand-ins, and in its directory the hooks of
// examples/systemd-over-ssh.
func (p plane) operatorShell() st.Shell {
	p.t.Helper()
	p.needAddresses()
	for _, m := range p.Machines() {
		st.WriteFile(p.t, p.hostRoot(m.Name)+"/etc/hostname", m.Name)
		p.must(os.Mkdir(p.hostRoot(m.Name)+"/etc/etcd", 0o700))
	}
	quote := func(args []string) (line string) {
		for _, arg := range args {
			line += shell.Quote(arg) + " "
		}
		return line
	}
	hooks := st.Hooks(p.t, p.ControlPlane)
	sh := st.NewShell(p.t).With("HOSTS="+filepath.Join(p.Dir, "hosts"), "START="+quote(hooks.Start), "STOP="+quote(hooks.Stop))
	for name, script := range standIns {
		sh.StandIn(name, script)
	}
	for _, hook := range []string{"start-etcd", "stop-etcd"} {
		sh.Link(hook, filepath.Join(st.Root(p.t), "examples", "systemd-over-ssh", hook))
	}
	return sh
}

// hookCalls lists what systemctl was asked for, each as "start main cp-4", sorted.
func (p plane) hookCalls() (calls []string) {
	for _, call := range p.HookCalls() {
		calls = append(calls, call.Hook+" "+call.Cluster+" "+call.Machine)
	}
	slices.Sort(calls)
	return calls
}
