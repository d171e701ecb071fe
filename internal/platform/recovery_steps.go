package platform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/seq"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// steps puts the recovered data where the service looks for it, so that its
// settings change only where they must.
func (s etcdService) steps(r layout.Recovered) []advice.Remedy {
	q, dataDir, walDir := shell.Quote, s.DataDir(), s.Absolute(s.Settings["wal-dir"])
	swap := r.SwapStep(s.Root, dataDir, walDir)
	if owner := s.owner(); owner != "" {
		chown := "chown -R " + q(owner) + " " + s.Root.Word(dataDir)
		if walDir != "" {
			chown += " " + s.Root.Word(walDir)
		}
		swap.Commands = append(swap.Commands, chown)
	}
	return slices.Concat(
		[]advice.Remedy{
			s.systemctl("stop", "Make sure that etcd is stopped"),
			swap,
		},
		s.edits(s.changes(r)),
		[]advice.Remedy{s.systemctl("start", "Start the same minor version of etcd. It needs no --force-new-cluster")},
	)
}

func (s etcdService) systemctl(verb, text string) advice.Remedy {
	if s.Unit.Name == "" {
		return advice.Remedy{Text: text}
	}
	command := "systemctl " + verb + " " + shell.Quote(s.Unit.Name)
	if s.Root != "" {
		// Pasted here, it would reach another machine's systemd, or none.
		return advice.Remedy{Text: text + ". On the host itself, that is `" + command + "`"}
	}
	return advice.Remedy{Text: text, Commands: []string{command}}
}

// changes returns the settings that do not fit the recovered member.
func (s etcdService) changes(r layout.Recovered) []membership.Setting {
	return s.Settings.Changes(r.Name, r.PeerURLs, s.DataDir())
}

// edits changes each setting where it is set. etcd rejects one that is both a flag
// and a variable, and ignores both beside a configuration file.
func (s etcdService) edits(changes []membership.Setting) []advice.Remedy {
	var keys, flags, variables []string
	for _, c := range changes {
		switch _, isFlag := s.Flags[c.Flag]; {
		case s.ConfigFile != "":
			keys = append(keys, "`"+c.Flag+": "+c.Value+"`")
		case isFlag || s.EnvFile == "" && !s.hasVariable(c):
			flags = append(flags, "`--"+c.Flag+"="+c.Value+"`")
		default:
			variables = append(variables, c.Variable()+"="+shell.Quote(c.Value))
		}
	}
	const reload = ", then run `systemctl daemon-reload`"
	var steps []advice.Remedy
	if len(keys) > 0 {
		steps = append(steps, advice.Remedy{Text: "In " + s.Root.Path(s.ConfigFile) + ", set " + strings.Join(keys, ", ")})
	}
	if len(flags) > 0 {
		steps = append(steps, advice.Remedy{
			Text: "In the ExecStart of " + s.Root.Path(s.Unit.CommandFile) + ", or the variable that it takes its flags from, set " + strings.Join(flags, ", ") + reload,
		})
	}
	switch {
	case len(variables) == 0:
	case s.EnvFile == "":
		steps = append(steps, advice.Remedy{Text: "In the Environment of " + s.Unit.Name + ".service, set " + strings.Join(variables, ", ") + reload})
	default:
		steps = append(steps, s.appendVariables(variables))
	}
	return steps
}

func (s etcdService) hasVariable(c membership.Setting) bool {
	return s.Unit.Variables[c.Variable()].Text != ""
}

func (s etcdService) appendVariables(variables []string) advice.Remedy {
	step, file := advice.Remedy{Text: "Change its settings. In this file, the last line for a variable wins"}, s.Root.Word(s.EnvFile)
	if s.Root.Has(s.EnvFile) {
		kept := s.EnvFile + ".before-recovery-" + time.Now().UTC().Format("20060102T150405Z")
		step.Commands = []string{"cp -p " + file + " " + s.Root.Word(kept)}
	}
	for i := range variables {
		variables[i] = shell.Quote(variables[i])
	}
	// The empty line is for a file that does not end in a newline.
	step.Commands = append(step.Commands, fmt.Sprintf(`printf '%%s\n' '' %s >>%s`, strings.Join(variables, " "), file))
	return step
}

// clientURLs is where the service will serve once its settings are changed.
func (s etcdService) clientURLs(r layout.Recovered) []string {
	list := cmp.Or(s.Settings["advertise-client-urls"], "http://localhost:2379")
	for _, c := range s.changes(r) {
		if c.Flag == "advertise-client-urls" {
			list = c.Value
		}
	}
	return strings.FieldsFunc(list, func(c rune) bool { return c == ',' || c == ' ' })
}

// byHand starts etcd where nothing tells how it is usually started.
func byHand(r layout.Recovered, getenv func(string) string) []advice.Remedy {
	settings := []membership.Setting{{Flag: "name", Value: r.Name}, {Flag: "data-dir", Value: r.Out}, {Flag: "initial-advertise-peer-urls", Value: strings.Join(r.PeerURLs, ",")}}
	variables := seq.Map(settings, func(s membership.Setting) string { return s.Variable() + "=" + shell.Quote(s.Value) })
	settings = append(settings, membership.Setting{Flag: "listen-peer-urls", Value: layout.ListenURL(r.PeerURLs[0])})
	if len(r.ClientURLs) > 0 {
		settings = append(settings,
			membership.Setting{Flag: "listen-client-urls", Value: layout.ListenURL(r.ClientURLs[0])}, membership.Setting{Flag: "advertise-client-urls", Value: r.ClientURLs[0]})
	}
	command := "etcd"
	for _, s := range settings {
		command += " --" + s.Flag + " " + shell.Quote(s.Value)
	}
	// This shell's variables would clash with the flags, or lead back to the old data.
	unset := ""
	for _, s := range append(settings, membership.Setting{Flag: "wal-dir"}, membership.Setting{Flag: "config-file"}, membership.Setting{Flag: "force-new-cluster"}) {
		if getenv(s.Variable()) != "" {
			unset = cmp.Or(unset, "env ") + "-u " + s.Variable() + " "
		}
	}
	start := "Start the same minor version of etcd, without --force-new-cluster"
	if r.WALDir != "" {
		start += " and without the old --wal-dir"
	}
	start += ". If an environment file holds its settings, etcd rejects the same as flags: put " + strings.Join(variables, ", ") +
		" there, and start it as usual. Otherwise add your other flags, such as those for TLS, to"
	return []advice.Remedy{{Text: start, Commands: []string{unset + command}}}
}
