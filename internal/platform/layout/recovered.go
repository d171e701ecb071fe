package layout

import (
	"fmt"
	"path"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Recovered is a data directory that quorate recover has built.
type Recovered struct {
	// Out is the new directory, for the member of that Name and those PeerURLs.
	Out, Name string
	PeerURLs  []string
	// WALDir is where the source kept its log, if apart from its data.
	WALDir string
	// Invocation reaches the control plane.
	Invocation membership.Invocation
}

// Swap returns the commands that put the recovered data in dataDir and keep
// what was there beside it. They move the directory's contents, because the
// directory itself is often a mount point.
func (r Recovered) Swap(root Root, dataDir, walDir string) []string {
	aside := dataDir + "-before-recovery"
	for n := 2; root.Has(aside); n++ {
		aside = fmt.Sprintf("%s-before-recovery-%d", dataDir, n)
	}
	q := membership.Quote
	var commands []string
	if root.Has(path.Join(dataDir, "member")) {
		commands = []string{"mkdir -m 700 " + q(aside), fmt.Sprintf("mv %s/member %s/", q(dataDir), q(aside))}
	} else {
		commands = []string{"mkdir -p -m 700 " + q(aside) + " " + q(dataDir)}
	}
	commands = append(commands, fmt.Sprintf("mv %s/member %s/", q(r.Out), q(dataDir)))
	if walDir != "" {
		// The old log beside the new database would bring back the old cluster ID.
		commands = append(commands,
			fmt.Sprintf("find %s -maxdepth 1 -name '*.wal' -exec mv {} %s/ ';'", q(walDir), q(aside)),
			fmt.Sprintf("mv %s/member/wal/*.wal %s/", q(dataDir), q(walDir)))
	}
	return commands
}

// KeepACopy is the first step wherever a platform has a procedure of its own.
func (r Recovered) KeepACopy() membership.Remedy {
	return membership.Remedy{
		Text: "Keep " + r.Out + ": it holds the writes that the platform's procedure can drop. " +
			"If any member still answers, take a snapshot first",
		Commands: []string{r.Invocation.Command("snapshot", "before-recovery.db", "--cluster", membership.MainCluster)},
	}
}
