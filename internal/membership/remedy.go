package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Remedy is what to do about a finding or a refusal.
type Remedy struct {
	// Text has no closing punctuation. It leads up to Commands, if there are any.
	Text string
	// Commands are to be pasted into a shell, in order.
	Commands []string
}

// String returns the remedy on one line.
func (r Remedy) String() string {
	if len(r.Commands) == 0 {
		return r.Text
	}
	return r.Text + ": " + strings.Join(r.Commands, " && ")
}

// removal is the command that removes members of one cluster, and spares their
// machines' members of other clusters if those are in better shape.
func (v *View) removal(members ...*MemberState) string {
	c, words, spare := members[0].cluster, []string{"remove"}, false
	for _, m := range members {
		words = append(words, v.Handle(m))
		spare = spare || !m.healthy() && slices.ContainsFunc(m.group.members, (*MemberState).healthy)
	}
	if spare {
		words = append(words, "--cluster", c.Spec.Name)
	}
	if v.Unlockable() != nil {
		words = append(words, "--no-lock")
	}
	return v.Command(words...)
}

// revive is the way out when members that are not healthy stand in the way.
func (v *View) revive(sick []*MemberState) Remedy {
	switch dead := filter(sick, func(m *MemberState) bool { return m.Silent }); len(dead) {
	case 0:
		return Remedy{fmt.Sprintf("Mend %s, or if it is past mending", sick[0].Label()), []string{v.removal(sick[0])}}
	case 1:
		return Remedy{fmt.Sprintf("Bring %s back, or if it is gone for good", v.Handle(dead[0])), []string{v.removal(dead...)}}
	default:
		return Remedy{fmt.Sprintf("Bring %s back, or if they are gone for good", join(dead, ", ", v.Handle)), []string{v.removal(dead...)}}
	}
}

// rejoin is the remedy for a member that will not work again on a machine that
// is staying.
func (v *View) rejoin(m *MemberState, lead string) Remedy {
	remedy := Remedy{lead, []string{v.removal(m)}}
	switch {
	case m.Machine == nil || m.leaving():
	case v.Inventory.Platform.QuorateAdds && v.Inventory.Source != NoInventory:
		remedy.Text += ", move its old data directory aside and replace the member"
		remedy.Commands = append(remedy.Commands, v.Command("apply"))
	default:
		remedy.Text += ", remove the member before the machine joins again"
	}
	return remedy
}

func (v *View) expelStranger(c *Cluster) Remedy {
	if c.rivalled() {
		return Remedy{Text: fmt.Sprintf("Find out which one holds the data in use before stopping either: %s (%s) is only the one that quorate was pointed at. "+
			"Then give an endpoint of the right one, and stop the other", c.ID, labels(c.Members))}
	}
	remedy := Remedy{Text: fmt.Sprintf("Stop etcd at %s, or correct the address", strings.Join(c.Strangers[0].URLs, ", "))}
	if m := find(c.Members, func(m *MemberState) bool { return m.Health == Foreign }); m != nil && c.Standing == HasQuorum {
		remedy.Text += fmt.Sprintf(". If %s lost its data and started afresh, also remove its old member", m.Label())
		remedy.Commands = []string{v.removal(m)}
	}
	return remedy
}

func (v *View) mendCorruption(c *Cluster) Remedy {
	remedy := Remedy{Text: "Once no member with bad data is left, disarm the alarm"}
	for _, alarm := range c.Alarms {
		if m := c.Member(alarm.Member); m != nil && alarm.Type == Corruption {
			remedy.Text = "Remove the corrupt member, then disarm the alarm"
			remedy.Commands = append(remedy.Commands, v.removal(m))
		}
	}
	remedy.Commands = append(remedy.Commands, c.etcdctl("alarm", "disarm"))
	return remedy
}

// left returns the members that still run in a cluster without quorum.
func (c *Cluster) left() []*MemberState {
	return filter(c.Members, func(m *MemberState) bool { return m.URL != "" || m.Health == Isolated })
}

// survivors says who is left in a cluster without quorum.
func (c *Cluster) survivors() string {
	if len(c.Members) == 0 {
		return "etcd is running but has no leader, and cannot list its members without one"
	}
	t := c.Tally()
	return fmt.Sprintf("It has %s and needs %s. Left: %s", plural(t.Voters, "voter"), t.need(),
		cmp.Or(join(c.left(), ", ", func(m *MemberState) string {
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
func (v *View) regainQuorum(c *Cluster) Remedy {
	left := c.left()
	lost := filter(c.Members, func(m *MemberState) bool { return !m.Learner && !slices.Contains(left, m) })
	short := c.Tally().Quorum() - count(left, func(m *MemberState) bool { return !m.Learner })

	var text string
	switch {
	case len(c.Members) == 0:
		text = "Bring back a majority of the voters, with their data"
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
	snapshot := v.Command("snapshot", c.Spec.Name+".snapshot.db", "--cluster", c.Spec.Name)
	canSnapshot := slices.ContainsFunc(left, func(m *MemberState) bool { return m.URL != "" })

	if advice := v.Inventory.Platform.RecoveryAdvice; advice != "" {
		if canSnapshot {
			return Remedy{text + advice + ". Take a snapshot first", []string{snapshot}}
		}
		return Remedy{Text: text + advice}
	}
	var commands []string
	if canSnapshot {
		text, commands = text+"take a snapshot, then ", []string{snapshot}
	}
	text += "stop etcd on every machine and rebuild from "
	switch len(left) {
	case 0:
		text += "a survivor's data directory"
	case 1:
		text += "the data directory of " + left[0].Label()
	default:
		// A running member tells its commit index, but not where its log ends.
		text += "the data directory whose log goes furthest"
		commands = append(commands, "quorate inspect /var/lib/etcd")
	}
	return Remedy{text, append(commands, "quorate recover --data-dir /var/lib/etcd --out /var/lib/etcd-recovered")}
}
