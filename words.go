package quorate

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// Package advice speaks of flags and commands. This file says the same to a caller who
// has fields and functions.

var goTerms = strings.NewReplacer(
	"--min-tolerance", "Config.MinTolerance",
	"--probe-timeout", "Config.ProbeTimeout",
	"--endpoints", "Cluster.Endpoints",
	"--cacert must be", "Cluster.TLS.RootCAs must hold",
	"pass --cert and --key", "set Cluster.TLS.Certificates",
	"pass --user", "set Cluster.User",
	"use --user", "use Cluster.User",
	"--ignore-not-found makes", "listing it in Config.Machines makes",
	", or add -- COMMAND, which waits for the lock", "",
	", or pass --no-lock if nobody else is", "",
	", or if it does nothing more, pass --no-lock", "",
	"Make sure that nobody else is changing the membership, and run this again with --no-lock", "Clear the alarm first, as the state's findings say",
	"Say which one it uses, with the cluster's peerPort or the machine's ports", "Add it with the quorate command, whose inventory file can give its ports",
	"put its new ID in the inventory", "observe and plan again, with its new ID in Cluster.ID",
	"Run the same command again to see the new plan", "Observe and plan again",
	"Run this again", "Try again",
	"run this again", "try again",
	"the inventory", "Config.Machines",
)

func inGoTerms(text string) string { return goTerms.Replace(text) }

// invocation is how the command would reach the same control plane. It never lacks
// flags, since without them the command acts on whichever host it is pasted into.
func invocation(plane *controlplane.ControlPlane, hasMachines bool) shell.Invocation {
	if hasMachines || len(plane.Connections) > 1 {
		return shell.Invocation{}.With("-f", "INVENTORY")
	}
	return shell.Invocation{}.With("--endpoints", strings.Join(plane.Connections[0].Endpoints, ","))
}

func remedy(view *membership.View, f advice.Finding) string {
	commands := seq.Map(f.Remedy.Commands, func(command string) string { return asCall(view.Inventory.Invocation, command) })
	return advice.Remedy{Text: inGoTerms(f.Remedy.Text), Commands: commands}.String()
}

// plainRemoval matches names that need no quotes, and no flag.
var plainRemoval = regexp.MustCompile(`^quorate remove((?: \w[\w.-]*)+)$`)

// asCall returns what in this package does a command's work, or else the command.
func asCall(again shell.Invocation, command string) string {
	switch command {
	case again.Command("status"):
		return "State.Clusters"
	case again.Command("apply"):
		return "quorate.Converge()"
	}
	if match := plainRemoval.FindStringSubmatch(strings.TrimSuffix(command, " "+again.Flags)); match != nil {
		return "quorate.Remove(" + seq.Join(strings.Fields(match[1]), ", ", strconv.Quote) + ")"
	}
	return command
}

// reword puts an error's text in Go terms, and keeps what it wraps.
func reword(err error) error {
	if err == nil {
		return nil
	}
	return reworded{err}
}

type reworded struct{ error }

func (e reworded) Error() string { return inGoTerms(e.error.Error()) }
func (e reworded) Unwrap() error { return e.error }
