package advice

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Plural is "1 voter" or "2 voters".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func labels(members []*membership.MemberState) string {
	return seq.Join(members, ", ", (*membership.MemberState).Label)
}

func machineNames(machines []*membership.Machine) string {
	return seq.Join(machines, ", ", func(m *membership.Machine) string { return m.Name })
}

// located is the label, with the address of a member that has only its ID to go by.
func located(m *membership.MemberState) string {
	if !m.Anonymous() {
		return m.Label()
	}
	return fmt.Sprintf("%s (at %s)", m.ID, strings.Join(m.PeerURLs, ","))
}

// condition is a clause such as "cp-3 is down: connection refused".
func condition(m *membership.MemberState) string { return located(m) + " " + predicate(m) }

func conditions(members []*membership.MemberState) string { return seq.Join(members, "; ", condition) }

func predicate(m *membership.MemberState) string {
	switch {
	case m.Healthy() && m.Reserved():
		return "is " + Tenure(m.Reservations[0])
	case m.Healthy():
		return "is healthy"
	case m.Health == membership.Unstarted && m.ProvedDown:
		return "has never started"
	}
	return fmt.Sprintf("is %s: %s", m.Health, m.Detail)
}

// flaw says why a healthy member would not work once its connections break.
func flaw(m *membership.MemberState) string {
	if m.UnreachableByPeers() {
		return fmt.Sprintf("%s does not listen at its peer URL %s (%s)", m.Label(), m.Listener.URL, m.Listener.Detail)
	}
	return fmt.Sprintf("the peer certificate of %s %s", m.Label(), lapse(m))
}

// lapse says what is wrong with a peer certificate that lapses.
func lapse(m *membership.MemberState) string {
	cert := m.Listener.Certificate
	return cmp.Or(cert.Fault(m.Cluster.Observation.At), "expires on "+membership.FormatTime(cert.NotAfter))
}

// need is how many of its voters a cluster needs: "both", "3 of them".
func need(t membership.Tally) string {
	switch t.Voters {
	case 1:
		return "it"
	case 2:
		return "both"
	}
	return fmt.Sprintf("%d of them", t.Quorum())
}

func describeForeign(other membership.ForeignCluster) string {
	text := fmt.Sprintf("cluster %s answers at %s", other.ID, strings.Join(other.URLs, ", "))
	if other.Seceded {
		text = "another cluster with that ID answers at " + strings.Join(other.URLs, ", ")
	}
	if len(other.Members) > 0 {
		text += " with members " + seq.Join(other.Members, ", ", membership.Member.Label)
	}
	if other.HasQuorum {
		text += ", and has quorum"
	}
	return text
}
