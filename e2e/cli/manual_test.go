package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// standIns let the example hooks run here. A machine's files go under $HOSTS, and
// systemctl starts the sandbox's etcd with nothing but what the hook put there.
var standIns = map[string]string{
	"quorate": `case $1 in apply | remove) set -- "$@" --yes ;; esac; exec "$QUORATE" "$@"`,
	"sudo":    `exec "$@"`,
	"ssh": `while :; do case $1 in -o) shift 2 ;; -n) shift ;; *) break ;; esac; done
export HOST="$HOSTS/$1"; shift; mkdir -p "$HOST/etc/etcd"
unset $(env | grep -o '^ETCD_[A-Z_]*')
exec sh -c "$(printf %s "$*" | sed -E "s# /(etc|var)/# $HOST/\1/#g")"`,
	"systemctl": `case $1 in
is-active) exit 3 ;;
enable) set -a; . "$HOST/etc/etcd/${3#etcd@}.join.env"; eval "$START" ;;
disable) eval "$STOP" ;;
esac`,
}

// TestManual follows each section of the manual that has commands, as it is written.
func TestManual(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(st.Root(t), "docs", "changing-membership.md"))
	st.Check(t, err)
	block := func(section, language string) string {
		_, text, _ := strings.Cut(section, "```"+language+"\n")
		text, _, _ = strings.Cut(text, "```")
		return text
	}
	ends := map[string][]string{
		"Remove a dead member": {"cp-1", "cp-2"},
		"Scale up":             {"cp-1", "cp-2", "cp-3", "cp-4", "cp-5"},
		"Scale down":           {"cp-1"},
		"Replace a machine":    {"cp-1", "cp-2", "cp-4"},
		"Move between zones":   {"cp-1", "cp-4", "cp-5"},
		"Restart a machine":    {"cp-1", "cp-2", "cp-3"},
	}
	for section := range strings.SplitSeq(string(page), "\n## ") {
		title, _, _ := strings.Cut(section, "\n")
		if block(section, "sh") == "" {
			continue
		}
		voters := ends[title]
		delete(ends, title)
		t.Run(title, func(t *testing.T) {
			p := lax(t, machines(3))
			if p.SharedAddress() {
				t.Skip("needs an address for each machine")
			}
			p.follow(block(section, "yaml"), block(section, "sh"))
			p.wantMembers(0, voters...)
		})
	}
	if len(ends) > 0 {
		t.Errorf("the manual lacks the sections %v", ends)
	}
}

// follow runs a script beside an inventory.yaml that has the example hooks and, if
// they are given, these machines.
func (p plane) follow(machines, script string) {
	p.t.Helper()
	p.add("cp-4", "")
	p.add("cp-5", "")
	examples := filepath.Join(st.Root(p.t), "examples", "systemd-over-ssh")
	file := p.inventoryWith(sandbox.Hooks{Start: []string{examples + "/start-etcd"}, Stop: []string{examples + "/stop-etcd"}}, "cp-1", "cp-2", "cp-3")
	text, err := os.ReadFile(file)
	p.must(err)
	if machines != "" {
		text = regexp.MustCompile(`(?m)^machines:\n([ -].*\n)+`).ReplaceAllLiteral(text, []byte(machines))
	}
	text = regexp.MustCompile(`192\.0\.2\.\d`).ReplaceAllFunc(text, func(address []byte) []byte {
		return []byte(p.Machine("cp-" + string(address[len(address)-1])).Address)
	})
	dir, bin := filepath.Dir(file), p.t.TempDir()
	p.must(os.WriteFile(filepath.Join(dir, "inventory.yaml"), text, 0o600))
	for name, body := range standIns {
		// Written by a child: a file that this process has open for writing can be
		// inherited by a parallel test's fork, and is then too busy to execute.
		write := exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, filepath.Join(bin, name))
		write.Stdin = strings.NewReader("#!/bin/sh\nset -e\n" + body + "\n")
		p.must(write.Run())
	}

	hooks := st.Hooks(p.t, p.ControlPlane)
	quote := func(args []string) (line string) {
		for _, arg := range args {
			line += membership.Quote(arg) + " "
		}
		return line
	}
	shell := exec.Command("sh", "-ec", script)
	shell.Dir = dir
	shell.Env = st.Environ(p.t, "PATH="+bin+":"+os.Getenv("PATH"), "QUORATE="+st.Quorate(p.t),
		"HOSTS="+p.t.TempDir(), "START="+quote(hooks.Start), "STOP="+quote(hooks.Stop))
	st.Spawn(p.t, shell).Wait().Want(p.t, 0)
}
