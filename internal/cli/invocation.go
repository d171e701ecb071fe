package cli

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/quorate-etcd/quorate/internal/seq"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// asKubectlPlugin reports whether quorate was started as "kubectl quorate".
func (a *app) asKubectlPlugin() bool {
	return filepath.Base(a.Program) == "kubectl-quorate" || a.asKubectlCompleter()
}

// asKubectlCompleter reports whether kubectl is asking to complete such a command.
func (a *app) asKubectlCompleter() bool {
	return filepath.Base(a.Program) == "kubectl_complete-quorate"
}

// program is what the operator typed to start quorate, so that a remedy starts it
// in the same way. A program that reads JSON knows that for itself.
func (a *app) program() string {
	program, typed := "quorate", a.output == textOutput
	switch {
	case a.asKubectlPlugin():
		program = "kubectl quorate" // which also changes where it looks
	case typed && strings.Contains(a.Program, "/") && !filepath.IsAbs(a.Program):
		program = shell.Quote(a.Program)
	}
	// A shell that sudo started has this variable too, and names the shell in it.
	sudoed, _, _ := strings.Cut(a.Getenv("SUDO_COMMAND"), " ")
	if !typed || sudoed == "" || filepath.Base(sudoed) != filepath.Base(strings.Fields(program)[0]) {
		return program
	}
	// sudo drops the variables, and without them the command would look elsewhere.
	words := []string{"sudo"}
	for _, name := range append(seq.Map(etcdctlFlags, variableOf), "KUBECONFIG", "QUORATE_PROBE_TIMEOUT") {
		value := a.Getenv(name)
		if name == "ETCDCTL_USER" {
			value, _, _ = strings.Cut(value, ":") // the rest is a password
		}
		if value != "" && name != "ETCDCTL_PASSWORD" {
			words = append(words, name+"="+shell.Quote(value))
		}
	}
	return strings.Join(append(words, program), " ")
}

// invocation repeats the flags that reach this control plane, less any password
// and the flags of these names.
func (t *target) invocation(without ...string) shell.Invocation {
	again := shell.Invocation{Program: t.program()}
	t.where.VisitAll(func(f *pflag.Flag) {
		switch {
		case !f.Changed, f.Name == "password", slices.Contains(without, f.Name):
		case f.Name == "file":
			for _, file := range t.files {
				again = again.With("-f", file)
			}
		case f.Name == "ansible-inventory":
			for _, source := range t.ansibleSources {
				again = again.With("--ansible-inventory", source)
			}
		case f.Name == "endpoints":
			again = again.With("--endpoints", strings.Join(t.conn.Endpoints, ","))
		case f.Name == "user":
			name, _, _ := strings.Cut(t.conn.User, ":")
			again = again.With("--user", name)
		case f.Value.Type() == "bool":
			again.Flags = strings.TrimSpace(again.Flags + " --" + f.Name + strings.TrimSuffix("="+f.Value.String(), "=true"))
		default:
			again = again.With("--"+f.Name, f.Value.String())
		}
	})
	return again
}
