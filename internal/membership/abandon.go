package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Abandoned is a cluster that is about to be replaced, as its stored data has it.
type Abandoned struct {
	// ID is zero if the data is a snapshot, which does not record it.
	ID      ClusterID
	Members []Member
	// Invocation reaches those members.
	Invocation Invocation
}

// Check refuses to replace a cluster that has quorum, or that may have it for
// all that the probes of its addresses could tell. Short of that, it reports
// what is still running there.
func (old Abandoned) Check(obs Observation) (*Refusal, []Finding) {
	var running, blocked, strangers []string
	var reason string
	alive := map[MemberID]bool{}
	for _, a := range obs.Answers {
		owner := old.memberAt(a)
		where := a.URL
		if owner.Name != "" {
			where = fmt.Sprintf("%s (%s)", owner.Name, a.URL)
		}
		switch {
		case a.Reach == Answered && !old.owns(a):
			strangers = append(strangers, fmt.Sprintf("cluster %s at %s", a.ClusterID, a.URL))
			continue
		case a.Linearizable:
			return &Refusal{
				Outcome: Refused, Code: CodeQuorumHolds, Member: a.MemberID,
				Summary: fmt.Sprintf("cluster %s still has quorum", a.ClusterID),
				Details: []string{where + " served a linearizable read. A recovered cluster would accept writes beside it"},
				Remedy:  Remedy{"To go back to older data on purpose, stop every member first. Otherwise see what there is to mend", []string{old.Invocation.Command("status")}},
			}, nil
		case a.Reach == Blocked, a.Reach == Slow, a.Reach == HungUp, a.Status.Leader != 0 && !a.Status.Learner:
			blocked, reason = append(blocked, where), cmp.Or(reason, a.Detail)
		case a.Reach == Unreachable, a.Reach == Unresolved:
			continue
		}
		running = append(running, where)
		alive[owner.ID] = true
	}

	voters := filter(old.Members, func(m Member) bool { return !m.Learner })
	if len(blocked) > 0 && count(voters, func(m Member) bool { return alive[m.ID] }) >= (Tally{Voters: len(voters)}).Quorum() {
		return &Refusal{
			Outcome: Refused, Code: CodeQuorumHolds, Summary: "the cluster may still have quorum",
			Details: []string{
				"A majority of its voters is running: " + strings.Join(running, ", "),
				fmt.Sprintf("%s could not be asked: %s", blocked[0], reason),
			},
			Remedy: Remedy{Text: "Stop them, or let quorate ask with --cacert, --cert and --key, --user, or a longer --probe-timeout"},
		}, nil
	}
	var findings []Finding
	if len(running) > 0 {
		findings = append(findings, Finding{
			Code: CodeStillRunning, Severity: Critical, Message: "Still running: " + strings.Join(running, ", "),
			Remedy: Remedy{Text: "Stop etcd there. If lost members return to it, the old cluster accepts writes again, beside the new one"},
		})
	}
	if len(strangers) > 0 {
		findings = append(findings, Finding{
			Code: CodeForeignCluster, Severity: Warning, Message: "Another cluster answers at the members' addresses: " + strings.Join(strangers, ", "),
			Remedy: Remedy{Text: "If somebody has recovered this cluster already, join that one instead"},
		})
	}
	return nil, findings
}

// owns reports whether an answer is from this cluster. Without a cluster ID to
// go by, one member in common is enough: a recovery gives every member a new ID.
func (old Abandoned) owns(a Answer) bool {
	if old.ID != 0 {
		return a.ClusterID == old.ID
	}
	return slices.ContainsFunc(old.Members, func(m Member) bool {
		return m.ID == a.MemberID || slices.ContainsFunc(a.Members, func(listed Member) bool { return listed.ID == m.ID })
	})
}

// memberAt returns the member that gave an answer, or should have.
func (old Abandoned) memberAt(a Answer) Member {
	for _, m := range old.Members {
		if m.ID == a.MemberID || a.Reach != Answered && hasSocket(m.ClientURLs, a.URL) {
			return m
		}
	}
	return Member{}
}
