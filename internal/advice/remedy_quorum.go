package advice

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// usualDataDir is where most installers put etcd's data. etcd tells no client its own.
const usualDataDir = "/var/lib/etcd"

// running returns the members that still run in a cluster without quorum.
func running(c *membership.Cluster) []*membership.MemberState {
	return seq.Filter(c.Members, func(m *membership.MemberState) bool { return m.URL != "" || m.Health == membership.Isolated })
}

// survivors says who is left in a cluster without quorum.
func survivors(c *membership.Cluster) string {
	if len(c.Members) == 0 {
		return "etcd is running but has no leader, and cannot list its members without one"
	}
	t := c.Tally()
	return fmt.Sprintf("It has %s and needs %s. Left: %s", Plural(t.Voters, "voter"), need(t),
		cmp.Or(seq.Join(running(c), ", ", func(m *membership.MemberState) string {
			switch {
			case m.Learner:
				return m.Label() + " (a learner)"
			case m.URL == "":
				return fmt.Sprintf("%s (%s)", m.Label(), m.Detail)
			}
			return m.Label()
		}), "none that can be named"))
}

// regainQuorum puts first the advice that loses nothing: bring voters back.
func (a adviser) regainQuorum(c *membership.Cluster) Remedy {
	left := running(c)
	lost := seq.Filter(c.Members, func(m *membership.MemberState) bool { return !m.Learner && !slices.Contains(left, m) })
	short := c.Tally().Quorum() - seq.Count(left, func(m *membership.MemberState) bool { return !m.Learner })

	var text string
	switch {
	case len(c.Members) == 0:
		text = "First try the other members' endpoints, since they may have quorum without this one. If not, bring back a majority of the voters with their data"
	case short <= 0:
		return Remedy{Text: "A majority of the voters is running, so look for what keeps them apart: the network, peer certificates or peer addresses"}
	case short == len(lost):
		text = "Bring back " + labels(lost) + " with the data that was there"
	case short == 1:
		text = "Bring back one of " + labels(lost) + " with the data that was there"
	default:
		text = fmt.Sprintf("Bring back any %d of %s with the data that was there", short, labels(lost))
	}
	text += ", and quorum returns by itself with nothing lost. Do not restart a survivor. If that cannot be done, "
	snapshot := a.command("snapshot", c.Spec.Name+".snapshot.db", "--cluster", c.Spec.Name)
	canSnapshot := slices.ContainsFunc(left, func(m *membership.MemberState) bool { return m.URL != "" })

	if advice := a.Inventory.Platform.RecoveryAdvice; advice != "" {
		if canSnapshot {
			return Remedy{text + advice + ". Take a snapshot first", []string{snapshot}}
		}
		return Remedy{Text: text + advice}
	}
	return Remedy{
		text + "rebuild the cluster from the newest data that is left. That shows its plan first, and deletes nothing. Without ssh, see quorate recover --help",
		[]string{a.command("rebuild", "--ssh")},
	}
}

// onSurvivor returns the data directory and the invocation for commands that run on
// a member's host. A platform's files give the credentials there, and the flags may
// be a workstation's.
func (a adviser) onSurvivor(c *membership.Cluster) (dataDir string, again shell.Invocation, assumed string) {
	dataDir, again = a.Inventory.Platform.DataDir, a.Inventory.Invocation.Offline()
	known := dataDir != ""
	if !known {
		dataDir, again = usualDataDir, a.Inventory.Invocation
	}
	if c != a.Clusters[0] {
		dataDir, known = dataDir+"-"+c.Spec.Name, false // that one holds the first cluster's data
	}
	if !known {
		assumed = ", assumed here to be " + dataDir
	}
	return dataDir, again, assumed
}

// reach is the remedy for a cluster of which nothing is known.
func (a adviser) reach(c *membership.Cluster) Remedy {
	answers := c.Observation.Answers
	switch {
	case slices.ContainsFunc(answers, func(answer membership.Answer) bool {
		return answer.Endpoint && membership.ParseAddress(answer.URL).Port == membership.UsualPeerPort
	}):
		return Remedy{Text: fmt.Sprintf("Check the endpoints and credentials; one voter that answers is enough. Port %d is as a rule for peers, not for clients", membership.UsualPeerPort)}
	case len(answers) == 0 || slices.ContainsFunc(answers, func(answer membership.Answer) bool { return answer.Reach != membership.Unreachable }):
		return Remedy{Text: "Check the endpoints and credentials; one voter that answers is enough"}
	}
	text := "Check the endpoints; one voter that answers is enough. If they are right, etcd is not running, and its log on that host says why. If it will not start, "
	if advice := a.Inventory.Platform.RecoveryAdvice; advice != "" {
		return Remedy{Text: text + advice}
	}
	dataDir, again, assumed := a.onSurvivor(c)
	return Remedy{text + "quorate rebuild makes a new cluster from the newest data. To do that by hand, examine its data directory" + assumed + ", and see what a recovery would keep", []string{
		again.Offline().Command("inspect", dataDir),
		again.Command("recover", "--data-dir", dataDir, "--out", dataDir+"-recovered", "--dry-run"),
	}}
}
