package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// Status writes each cluster's members and margin, then the findings.
func (p *Printer) Status(view *membership.View) {
	for _, c := range view.Clusters {
		title := p.paint(Strong, clean(c.Spec.Name))
		if c.ID != 0 {
			title += p.paint(Faint, "  cluster "+c.ID.String())
		}
		p.line(title)
		if len(c.Members) > 0 {
			p.Table(memberTable(c))
		}
		tone, text := margin(c)
		p.Text(2, tone, text)
		p.space(c)
		p.Blank()
	}
	findings := advice.Findings(view)
	if len(findings) == 0 {
		p.Text(0, Good, "No findings.")
		return
	}
	p.Text(0, Strong, "Findings")
	p.Findings(findings)
}

func memberTable(c *membership.Cluster) Table {
	t := Table{Header: []string{"MEMBER", "ID", "MACHINE", "ZONE", "ROLE", "HEALTH", "LAG", "VERSION", "DB SIZE", "IN USE"}, Optional: []string{"ID", "IN USE", "DB SIZE", "VERSION", "LAG"}}
	for _, m := range c.Members {
		machine := Cell{Text: none}
		switch {
		case m.Ambiguity != "":
			machine = Cell{"unclear", Warn}
		case m.Machine != nil && m.Machine.State == membership.Leaving:
			machine = Cell{m.Machine.Name + " (leaving)", Warn}
		case m.Machine != nil:
			machine.Text = m.Machine.Name
		}
		role := Cell{Text: "voter"}
		switch {
		case m == c.Leader:
			role = Cell{"leader", Strong}
		case m.Learner:
			role.Text = "learner"
		}
		health := Cell{string(m.Health), healthTone(m.Health)}
		if m.Reserved() {
			health.Text += " (reserved)"
		}
		lag, size, inUse := none, none, none
		if m.URL != "" {
			size, inUse = advice.Size(m.Status.DBSize), advice.Size(m.Status.DBSizeInUse)
			if c.QuorumState == membership.HasQuorum {
				lag = strconv.FormatUint(m.Lag, 10)
			}
		}
		t.Rows = append(t.Rows, []Cell{
			{Text: m.Label()}, {m.ID.String(), Faint}, machine, {Text: cmp.Or(m.Zone(), none)}, role,
			health, {Text: lag}, {Text: cmp.Or(m.Status.Version, none)}, {Text: size}, {Text: inUse},
		})
	}
	return t
}

// space writes how full the fullest database is.
func (p *Printer) space(c *membership.Cluster) {
	if len(c.Members) == 0 {
		return
	}
	share := func(s membership.Status) int64 {
		if s.Quota <= 0 {
			return 0
		}
		return s.DBSize * 100 / s.Quota
	}
	s := slices.MaxFunc(c.Members, func(a, b *membership.MemberState) int {
		return cmp.Or(cmp.Compare(share(a.Status), share(b.Status)), cmp.Compare(a.Status.DBSize, b.Status.DBSize))
	}).Status
	tone, quota := Plain, fmt.Sprintf("That is %d%% of its quota of %s.", share(s), advice.Size(s.Quota))
	switch {
	case s.DBSize == 0:
		return
	case s.Quota == 0:
		quota = "Its quota could not be read."
	case s.Quota < 0:
		quota = "It has no quota."
	case s.NearQuota():
		tone = Warn
	}
	p.Textf(2, tone, "The fullest database is %s, with %s in use. %s", advice.Size(s.DBSize), advice.Size(s.DBSizeInUse), quota)
}

func healthTone(h membership.Health) Tone {
	switch h {
	case membership.Healthy:
		return Good
	case membership.Unstarted, membership.Unverified:
		return Warn
	case membership.Down, membership.Isolated, membership.Corrupt, membership.Foreign:
	}
	return Bad
}

// margin is the one line that says how many more can fail.
func margin(c *membership.Cluster) (Tone, string) {
	switch c.QuorumState {
	case membership.NoQuorum:
		return Bad, "Quorum is lost: nothing can be written."
	case membership.WrongCluster:
		return Bad, "Only another cluster answers."
	case membership.Split:
		return Bad, "Its addresses answer for more than one cluster."
	case membership.Unknown:
		return Bad, "Its state could not be read."
	case membership.HasQuorum:
	}
	t := c.Tally()
	text := fmt.Sprintf("%d of %s healthy", t.Healthy, advice.Plural(t.Voters, "voter"))
	if t.Reserved > 0 {
		text += fmt.Sprintf(", %d of them reserved", t.Reserved)
	}
	text += fmt.Sprintf(". Quorum needs %d, so ", t.Quorum())
	if t.Tolerance() == 0 {
		return Warn, text + "no more can fail."
	}
	return Good, text + strconv.Itoa(t.Tolerance()) + " more can fail."
}
