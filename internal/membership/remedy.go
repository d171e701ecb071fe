package membership

import (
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

// startAfresh is the remedy for a learner that was started on old data.
var startAfresh = Remedy{Text: "If that is the right machine, stop its etcd, move its data directory aside, and start it again"}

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
		return v.chooseCluster(c)
	}
	remedy := Remedy{Text: fmt.Sprintf("Stop etcd at %s, or correct the address", strings.Join(c.Strangers[0].URLs, ", "))}
	if m := find(c.Members, func(m *MemberState) bool { return m.Health == Foreign }); m != nil && c.Standing == HasQuorum {
		remedy.Text += fmt.Sprintf(". If %s lost its data and started afresh, also remove its old member", m.Label())
		remedy.Commands = []string{v.removal(m)}
	}
	return remedy
}

func (v *View) chooseCluster(c *Cluster) Remedy {
	return Remedy{Text: fmt.Sprintf("Find out which one holds the data in use before stopping either: %s (%s) is only the one that quorate was pointed at. "+
		"Then give an endpoint of the right one, and stop the other", c.ID, labels(c.Members))}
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
