package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/deletion"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// Verdict is the answer to a check. It is "yes" if there are no refusals.
type Verdict struct {
	Refusals Refusals
	// Notes are sentences that give the grounds for a yes, and Unchecked is what it lacks.
	Notes, Unchecked []string
}

// ExplainStop is the answer to check stop.
func ExplainStop(v *membership.View, verdict planner.Verdict) Verdict {
	return Verdict{ExplainAll(v, verdict.Refusals), seq.Map(verdict.Margins, describeMargin), seq.Map(verdict.Unchecked, describeGap)}
}

func describeMargin(m planner.Margin) string {
	c, during := m.Cluster, m.During
	note := fmt.Sprintf("%s keeps quorum: %d of %s stay up, and %d more could fail.", c.Spec.Name, during.Healthy, Plural(during.Voters, "voter"), during.Tolerance())
	if slices.Contains(m.Stopped, c.Leader) {
		note += fmt.Sprintf(" %s leads it, so a hard stop will pause writes for an election.", c.Leader.Label())
	}
	for _, stopped := range seq.Filter(m.Stopped, (*membership.MemberState).UnreachableByPeers) {
		note += fmt.Sprintf(" But %s, so it cannot catch up if it falls far behind.", flaw(stopped))
	}
	return note
}

// ExplainDestroy is the answer to check destroy.
func ExplainDestroy(v *membership.View, clearance deletion.Clearance) Verdict {
	holders := seq.Filter(v.Machines(), func(m *membership.Machine) bool { return len(v.MembersOn(m)) > 0 })
	return Verdict{Refusals: ExplainAll(v, clearance.Refusals), Notes: seq.Map(clearance.Cleared, func(name string) string {
		if v.Inventory.Machine(name) != nil {
			return name + " holds no member."
		}
		return fmt.Sprintf("%s holds no member, though no machine has that name. Every member is on one of %s.", name, machineNames(holders))
	})}
}

// NotBack reports the members that an outage stopped and that are not healthy again.
func NotBack(v *membership.View, stopped []membership.MemberRef) []Finding {
	var all []Finding
	for _, c := range v.Clusters {
		if refusal := planner.Unproved(c); refusal != nil {
			all = append(all, Explain(v, refusal).Finding())
			continue
		}
		for _, m := range seq.Filter(c.Members, func(m *membership.MemberState) bool { return slices.Contains(stopped, m.Ref()) && !m.Healthy() }) {
			all = append(all, memberFinding(m, CodeNotBack, Warning, Remedy{"Stop no other machine until it is healthy in", []string{adviser{v}.command("status")}},
				"The command has ended, but %s is not back in %s: it %s", m.Label(), c.Spec.Name, predicate(m)))
		}
	}
	return all
}

// ReturnUnknown stands in for [NotBack] where there is no view to tell by.
func ReturnUnknown(cause error) Finding {
	return Finding{
		Code: CodeNotBack, Severity: Warning, Message: fmt.Sprintf("The command has ended, but it is not known whether the members are back: %v", cause),
		Remedy: Remedy{Text: "Stop no other machine until status shows them healthy"},
	}
}

// ExplainQuorumCheck refuses a recovery, or reports what still runs beside it. The
// invocation reaches the old members.
func ExplainQuorumCheck(found planner.QuorumCheck, again shell.Invocation) (*Refusal, []Finding) {
	where := func(s planner.Sighting) string {
		if s.Member.Name == "" {
			return s.URL
		}
		return fmt.Sprintf("%s (%s)", s.Member.Name, s.URL)
	}
	switch {
	case found.Quorum != nil:
		return &Refusal{
			Outcome: Refused, Code: CodeQuorumHolds, Member: found.Quorum.Member.ID,
			Summary: fmt.Sprintf("cluster %s still has quorum", found.Quorum.Cluster),
			Details: []string{where(*found.Quorum) + " served a linearizable read. A recovered cluster would accept writes beside it"},
			Remedy:  Remedy{"To go back to older data on purpose, stop every member first. Otherwise see what there is to fix", []string{again.Command("status")}},
		}, nil
	case found.Majority != nil:
		why := cmp.Or(found.Unasked[0].Detail, "it has no client URL")
		if found.Unasked[0].PeerPort {
			why = "only its peer port replies"
		}
		return &Refusal{
			Outcome: Refused, Code: CodeQuorumHolds, Summary: "the cluster may still have quorum",
			Details: []string{"A majority of its voters may be running: " + strings.Join(found.Majority, ", "), where(found.Unasked[0]) + " could not be asked: " + why},
			Remedy: Remedy{Text: "Stop them, or let quorate ask: from a host that resolves and reaches them, with --cacert, --cert and --key, --user, or a longer --probe-timeout. " +
				"If you know that they are stopped, pass --offline"},
		}, nil
	}
	var findings []Finding
	if len(found.Running) > 0 {
		findings = append(findings, Finding{
			Code: CodeStillRunning, Severity: Critical, Message: "Still running: " + seq.Join(found.Running, ", ", where),
			Remedy: Remedy{Text: "Stop etcd there. If lost members return to it, the old cluster accepts writes again, beside the new one"},
		})
	}
	if len(found.Foreign) > 0 {
		others := seq.Join(found.Foreign, ", ", func(s planner.Sighting) string { return fmt.Sprintf("cluster %s at %s", s.Cluster, s.URL) })
		findings = append(findings, Finding{
			Code: CodeForeignCluster, Severity: Warning, Message: "Another cluster answers at the members' addresses: " + others,
			Remedy: Remedy{Text: "If somebody has recovered this cluster already, join that one instead"},
		})
	}
	return nil, findings
}
