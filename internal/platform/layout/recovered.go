package layout

import (
	"fmt"
	"os"
	"path"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// Recovered is a data directory that quorate recover has built.
type Recovered struct {
	// Out is the new directory, for the member of that Name and those PeerURLs.
	Out, Name string
	PeerURLs  []string
	// ClientURLs are where that member is likely to serve, if the source tells.
	ClientURLs []string
	// SourceDir is the directory that was recovered from, unless that was a
	// snapshot. WALDir is where it kept its log, if apart from its data.
	SourceDir, WALDir string
	// Invocation reaches the control plane.
	Invocation shell.Invocation
}

// Peer is the member's first peer URL.
func (r Recovered) Peer() Endpoint {
	if len(r.PeerURLs) == 0 {
		return Endpoint{}
	}
	peer, _ := ParseEndpoint(r.PeerURLs[0])
	return peer
}

// Word spells one of the host's paths for a command that is pasted where quorate ran.
func (r Root) Word(hostPath string) string { return shell.Quote(r.Path(hostPath)) }

// Holds reports whether one of the host's paths is the same file as a path here.
func (r Root) Holds(hostPath, here string) bool {
	a, errA := os.Stat(r.Path(hostPath))
	b, errB := os.Stat(here)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// Unused returns hostPath, with a number after it if the host has that name already.
func (r Root) Unused(hostPath string) string {
	name := hostPath
	for n := 2; r.Has(name); n++ {
		name = fmt.Sprintf("%s-%d", hostPath, n)
	}
	return name
}

// Swap returns the commands that put the recovered data in the host's dataDir and
// keep what was there beside it. They move the directory's contents, because the
// directory itself is often a mount point.
func (r Recovered) Swap(root Root, dataDir, walDir string) []string {
	data, aside := root.Word(dataDir), root.Word(root.Unused(dataDir+"-before-recovery"))
	bring := fmt.Sprintf("mv %s/member %s/", shell.Quote(r.Out), data)
	var commands []string
	apart := walDir != "" && path.Clean(walDir) != path.Join(dataDir, "member/wal")
	switch inPlace := root.Holds(dataDir, r.Out); {
	case inPlace && !apart:
	case inPlace:
		commands = []string{"mkdir -m 700 " + aside}
	case root.Has(path.Join(dataDir, "member")):
		commands = []string{"mkdir -m 700 " + aside, fmt.Sprintf("mv %s/member %s/", data, aside), bring}
	default:
		commands = []string{"mkdir -p -m 700 " + aside + " " + data, bring}
	}
	if !apart {
		return commands
	}
	// The old log beside the new database would bring back the old cluster ID. Only
	// with + does find fail when a move does.
	log := root.Word(walDir)
	return append(commands, "mkdir -p -m 700 "+log,
		fmt.Sprintf(`find %s/ -maxdepth 1 -name '*.wal' -exec sh -c 'mv "$@" "$0"' %s/ {} +`, log, aside),
		fmt.Sprintf("mv %s/member/wal/*.wal %s/", data, log))
}

// KeepACopy is the first step wherever a platform has a procedure of its own.
func (r Recovered) KeepACopy() advice.Remedy {
	return advice.Remedy{
		Text: "Keep " + r.Out + ": it holds the writes that the platform's procedure can lose. " +
			"If any member still answers, take a snapshot first",
		Commands: []string{r.Invocation.Command("snapshot", "before-recovery.db", "--cluster", membership.MainCluster)},
	}
}

// SwapStep is [Recovered.Swap] as a step.
func (r Recovered) SwapStep(root Root, dataDir, walDir string) advice.Remedy {
	step := advice.Remedy{Text: "Put the recovered data in place, and keep the old beside it", Commands: r.Swap(root, dataDir, walDir)}
	if len(step.Commands) == 0 {
		step.Text = "The recovered data is already where etcd looks for it"
	}
	return step
}
