package platform

import (
	"cmp"
	"fmt"
	"net/netip"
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
	q, dataDir, walDir := shell.Quote, s.dataDir(), s.absolute(s.settings["wal-dir"])
	swap := r.SwapStep(s.root, dataDir, walDir)
	if owner := s.owner(); owner != "" {
		chown := "chown -R " + q(owner) + " " + s.root.Word(dataDir)
		if walDir != "" {
			chown += " " + s.root.Word(walDir)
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
	if s.unit.Name == "" {
		return advice.Remedy{Text: text}
	}
	command := "systemctl " + verb + " " + shell.Quote(s.unit.Name)
	if s.root != "" {
		// Pasted here, it would reach another machine's systemd, or none.
		return advice.Remedy{Text: text + ". On the host itself, that is `" + command + "`"}
	}
	return advice.Remedy{Text: text, Commands: []string{command}}
}

// changes returns the settings that do not fit the recovered member.
func (s etcdService) changes(r layout.Recovered) []membership.Setting {
	var changes []membership.Setting
	change := func(flag, from, to string) {
		if from != to {
			changes = append(changes, membership.Setting{Flag: flag, Value: to})
		}
	}
	change("name", s.name(), r.Name)
	if s.settings["data-dir"] == "" && s.name() != r.Name {
		change("data-dir", "", s.dataDir()) // the default follows the name
	}
	if s.settings.IsOn("force-new-cluster") {
		change("force-new-cluster", "true", "false")
	}
	old, peer := s.peer(), r.Peer()
	if old == peer {
		return changes
	}
	change("initial-advertise-peer-urls", "", strings.Join(r.PeerURLs, ","))
	if listen := s.settings["listen-peer-urls"]; listen == "" || old.Port != peer.Port || old.Host == "localhost" {
		change("listen-peer-urls", listen, listenURL(peer.String()))
	} else {
		change("listen-peer-urls", listen, moveURLs(listen, old.Host, listenHost(peer.Host)))
	}
	if old.Host != "localhost" && old.Host != "127.0.0.1" { // what served only its own host keeps to that
		change("listen-client-urls", s.settings["listen-client-urls"], moveURLs(s.settings["listen-client-urls"], old.Host, listenHost(peer.Host)))
		change("advertise-client-urls", s.settings["advertise-client-urls"], moveURLs(s.settings["advertise-client-urls"], old.Host, peer.Host))
	}
	return changes
}

// moveURLs changes one host in a list of URLs.
func moveURLs(list, from, to string) string {
	urls := strings.Split(list, ",")
	for i, raw := range urls {
		if e, ok := layout.ParseEndpoint(strings.TrimSpace(raw)); ok && e.Host == from {
			e.Host = to
			urls[i] = e.String()
		}
	}
	return strings.Join(urls, ",")
}

// listenHost is what etcd can bind for a host, since it binds no name but localhost.
func listenHost(host string) string {
	if _, err := netip.ParseAddr(host); err != nil && host != "localhost" {
		return "0.0.0.0"
	}
	return host
}

func listenURL(raw string) string {
	e, _ := layout.ParseEndpoint(raw)
	return moveURLs(raw, e.Host, listenHost(e.Host))
}

// edits changes each setting where it is set. etcd rejects one that is both a flag
// and a variable, and ignores both beside a configuration file.
func (s etcdService) edits(changes []membership.Setting) []advice.Remedy {
	var keys, flags, variables []string
	for _, c := range changes {
		switch _, isFlag := s.flags[c.Flag]; {
		case s.configFile != "":
			keys = append(keys, "`"+c.Flag+": "+c.Value+"`")
		case isFlag || s.envFile == "" && !s.hasVariable(c):
			flags = append(flags, "`--"+c.Flag+"="+c.Value+"`")
		default:
			variables = append(variables, c.Variable()+"="+shell.Quote(c.Value))
		}
	}
	const reload = ", then run `systemctl daemon-reload`"
	var steps []advice.Remedy
	if len(keys) > 0 {
		steps = append(steps, advice.Remedy{Text: "In " + s.root.Path(s.configFile) + ", set " + strings.Join(keys, ", ")})
	}
	if len(flags) > 0 {
		steps = append(steps, advice.Remedy{
			Text: "In the ExecStart of " + s.root.Path(s.unit.CommandFile) + ", or the variable that it takes its flags from, set " + strings.Join(flags, ", ") + reload,
		})
	}
	switch {
	case len(variables) == 0:
	case s.envFile == "":
		steps = append(steps, advice.Remedy{Text: "In the Environment of " + s.unit.Name + ".service, set " + strings.Join(variables, ", ") + reload})
	default:
		steps = append(steps, s.appendVariables(variables))
	}
	return steps
}

func (s etcdService) hasVariable(c membership.Setting) bool {
	return s.unit.Variables[c.Variable()].Text != ""
}

func (s etcdService) appendVariables(variables []string) advice.Remedy {
	step, file := advice.Remedy{Text: "Change its settings. In this file, the last line for a variable wins"}, s.root.Word(s.envFile)
	if s.root.Has(s.envFile) {
		kept := s.envFile + ".before-recovery-" + time.Now().UTC().Format("20060102T150405Z")
		step.Commands = []string{"cp -p " + file + " " + s.root.Word(kept)}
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
	list := cmp.Or(s.settings["advertise-client-urls"], "http://localhost:2379")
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
	settings = append(settings, membership.Setting{Flag: "listen-peer-urls", Value: listenURL(r.PeerURLs[0])})
	if len(r.ClientURLs) > 0 {
		settings = append(settings,
			membership.Setting{Flag: "listen-client-urls", Value: listenURL(r.ClientURLs[0])}, membership.Setting{Flag: "advertise-client-urls", Value: r.ClientURLs[0]})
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
