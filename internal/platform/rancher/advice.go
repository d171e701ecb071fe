package rancher

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// rke2JoinPort is where RKE2's supervisor serves. k3s shares the API server's port.
const rke2JoinPort = 9345

// platform words the distribution's procedures, with this server's paths and options.
func (s server) platform() membership.Platform {
	db := s.dir() + "/db"
	aftercare := "On the host, run " + inProse(s.stop("disable --now"))
	if s.Distribution == K3s {
		aftercare = fmt.Sprintf("k3s can restart and join again by itself, and stopping it then can lose quorum. Work on one host at a time. "+
			"Give %s.service a drop-in with `Restart=no`, and run `systemctl daemon-reload`. On a server that stays, run `quorate check destroy` "+
			"with the host's name, and remove its member again if it is back. Only then run %s on the host", s.service.Name, inProse(s.stop("disable --now")))
	}
	join := fmt.Sprintf("run %s, and move %s aside. Then %s, and start %s", inProse(s.stop("stop")), db, s.joinSettings("OTHER-SERVER"), s.service.Name)
	return membership.Platform{
		OwnsLearners:  true,
		OwnsEtcd:      true,
		JoinAdvice:    "On the machine, " + join,
		ReplaceAdvice: "Remove the member with `quorate remove`. Then, on its machine, " + join,
		Aftercare:     fmt.Sprintf("%s; then delete its Node. Before it serves again, move %s aside, and give it `server` and `token`.", aftercare, db),
		RecoveryAdvice: fmt.Sprintf("run %s on every server. On the most current one, run `%s`, and start %s. %s. "+
			"On each other server, one at a time, move %s aside, %s, and start %[3]s",
			inProse(s.stop("stop")), s.reset(), s.service.Name, s.resetCaveat(), db, s.joinSettings("MOST-CURRENT-SERVER")),
	}
}

func inProse(commands []string) string { return "`" + strings.Join(commands, "` and `") + "`" }

func (s server) systemctl(verb string) string {
	return "systemctl " + verb + " " + shell.Quote(s.service.Name)
}

// stop returns the commands that end the server's etcd. RKE2's outlives its
// supervisor, and the script that ends it reads no configuration.
func (s server) stop(verb string) []string {
	if s.Distribution != RKE2 {
		return []string{s.systemctl(verb)}
	}
	killAll := shell.Quote(s.killAll())
	if dir := s.dataDir(); dir != s.defaultDataDir() {
		killAll = s.variable("DATA_DIR") + "=" + shell.Quote(dir) + " " + killAll
	}
	return []string{s.systemctl(verb), killAll}
}

// joinSettings says what a server without data needs, to join the one at host.
func (s server) joinSettings(host string) string {
	url := layout.Endpoint{Scheme: "https", Host: host, Port: s.apiPort()}
	if s.Distribution == RKE2 {
		url.Port = rke2JoinPort
	}
	return fmt.Sprintf("set `server` to %s and `token` to the text of that server's %s/token "+
		"(the first server often has neither, and would create a separate cluster; an option in the unit wins over config.yaml)", url, s.dir())
}

// reset returns the command that makes the server a cluster of one. A shell has
// neither the service's options nor its variables, so it repeats them. The reset
// refuses to run while `server` is set anywhere, which the last flag overrules.
func (s server) reset() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(s.service.Variables)) {
		value := s.service.Variables[name].Text
		if s.ownsVariable(name) && name != s.variable("URL") && value != "" && !secret(name, value) {
			words = append(words, name+"="+shell.Quote(value))
		}
	}
	words = append(words, shell.Quote(cmp.Or(s.program, string(s.Distribution))), "server", "--cluster-reset")
	for _, f := range s.flags {
		// A restore path that was left in the unit would bring back old data.
		if f.name != "server" && !strings.HasPrefix(f.name, "cluster-reset") && !secret(f.name, f.value) {
			for _, word := range f.words {
				words = append(words, shell.Quote(word))
			}
		}
	}
	command := strings.Join(append(words, "--server="), " ")
	if dir := s.service.WorkingDir; dir != "" {
		return "cd " + shell.Quote(dir) + " && " + command
	}
	return command
}

func (s server) ownsVariable(name string) bool {
	return regexp.MustCompile(`^` + s.variable(`\w+$`)).MatchString(name)
}

// resetCaveat says what the operator may have to add to the command of reset.
func (s server) resetCaveat() string {
	if s.program == "" || s.unread != nil {
		return "Add the options and variables that its service has, especially data-dir, node-name, node-ip and config"
	}
	return "These are the options of this host's service, without its secrets. On another server, use that server's options"
}

// secret reports whether an option or a variable must not be printed. The reset
// needs none of them: it finds the token in the data directory.
func secret(name, value string) bool {
	return regexp.MustCompile(`(?i)(token|secret|password|(secret|access)[-_]key|vpn[-_]auth|datastore[-_]endpoint)$`).MatchString(name) ||
		regexp.MustCompile(`(?i)(token|secret|password)=|://[^/]*@`).MatchString(value)
}
