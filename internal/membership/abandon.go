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
	var running, unasked, strangers []string
	var reason string
	var elsewhere, foreignHosts []string // hosts that no stored member has, and those of other clusters
	alive, tried := map[MemberID]bool{}, map[MemberID]bool{}
	// suspect notes a member that may be running, and may have a leader.
	suspect := func(m Member, where, why string) {
		unasked, reason, alive[m.ID] = append(unasked, where), cmp.Or(reason, why), true
	}
	for _, a := range obs.Answers {
		owner := old.memberAt(a)
		where := owner.at(a.URL)
		tried[owner.ID] = true
		host := parseAddress(a.URL).host
		if owner.ID == 0 && a.Reach != Answered && a.Reach != Unreachable && !isLocalHost(host) && !slices.Contains(elsewhere, host) {
			elsewhere = append(elsewhere, host)
		}
		switch {
		case a.Reach == Answered && !old.owns(a):
			foreignHosts = append(foreignHosts, host)
			strangers = append(strangers, fmt.Sprintf("cluster %s at %s", a.ClusterID, a.URL))
			continue
		case a.Linearizable:
			return &Refusal{
				Outcome: Refused, Code: CodeQuorumHolds, Member: a.MemberID,
				Summary: fmt.Sprintf("cluster %s still has quorum", a.ClusterID),
				Details: []string{where + " served a linearizable read. A recovered cluster would accept writes beside it"},
				Remedy:  Remedy{"To go back to older data on purpose, stop every member first. Otherwise see what there is to mend", []string{old.Invocation.Command("status")}},
			}, nil
		case a.Reach == Unreachable:
			continue
		case a.Reach == Unresolved:
			suspect(owner, where, a.Detail)
			continue
		case a.Reach != Leaderless && (a.Reach != Answered || a.Status.Leader != 0 && !a.Status.Learner):
			suspect(owner, where, a.Detail)
		}
		running, alive[owner.ID] = append(running, where), true
	}
	for _, m := range old.Members {
		for _, url := range m.PeerURLs {
			switch p := obs.peerAnswer(url); {
			case alive[m.ID]:
			case slices.Contains(foreignHosts, parseAddress(url).host) && !isLocal(url):
			case p.Reach == Answered && (p.ClusterID == 0 || old.ID == 0 || p.ClusterID == old.ID):
				running = append(running, m.at(url))
				suspect(m, m.at(url), "only its peer port replies")
			case !tried[m.ID] && p.Reach != Unreachable, p.Reach == Unresolved, p.Reach == Slow, p.Reach == Blocked:
				suspect(m, m.at(url), cmp.Or(p.Detail, "it has no client URL"))
			}
		}
	}

	voters := filter(old.Members, func(m Member) bool { return !m.Learner })
	var possible []string
	for _, m := range filter(voters, func(m Member) bool { return alive[m.ID] }) {
		possible = append(possible, m.label())
	}
	possible = append(possible, elsewhere...)
	if len(unasked) > 0 && len(possible) >= (Tally{Voters: len(voters)}).Quorum() {
		return &Refusal{
			Outcome: Refused, Code: CodeQuorumHolds, Summary: "the cluster may still have quorum",
			Details: []string{
				"A majority of its voters may be running: " + strings.Join(possible, ", "),
				fmt.Sprintf("%s could not be asked: %s", unasked[0], reason),
			},
			Remedy: Remedy{Text: "Stop them, or let quorate ask: from a host that resolves and reaches them, with --cacert, --cert and --key, --user, or a longer --probe-timeout. " +
				"If you know that they are stopped, pass --offline"},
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
		// A localhost that every member advertises is none of theirs.
		listed := hasSocket(m.ClientURLs, a.URL) && count(old.Members, func(o Member) bool { return hasSocket(o.ClientURLs, a.URL) }) == 1
		if m.ID == a.MemberID || a.Reach != Answered && listed {
			return m
		}
	}
	return Member{}
}

// at names a URL of the member, which may be unknown.
func (m Member) at(url string) string {
	if m.Name == "" {
		return url
	}
	return fmt.Sprintf("%s (%s)", m.Name, url)
}
