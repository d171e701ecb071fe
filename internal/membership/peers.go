package membership

import (
	"fmt"
	"slices"
	"time"
)

// This file reads the evidence on how members stand with each other (rule 18).

// certificateMargin is how long a peer certificate must still be valid, for a
// member to count as able to connect again. A short-lived one needs a tenth of its life.
const certificateMargin = time.Hour

// assessListeners notes, for each member that answers, what is at its peer URLs.
func (c *Cluster) assessListeners() {
	// The patient attempts come first, and one URL that works is enough.
	tried := slices.Concat(c.obs.Testimony.Listeners, c.obs.Listeners)
	for _, m := range c.Members {
		for _, l := range tried {
			// Seen from elsewhere, a member's localhost is somebody else's.
			ours := hasSocket(m.PeerURLs, l.URL) && (!isLocal(l.URL) || isLocal(m.URL))
			if ours && m.URL != "" && (m.listener.Reach == "" || m.listener.Reach != Answered && l.Reach == Answered) {
				m.listener = l
			}
		}
	}
}

// mayNotListen reports whether the member's peer URL looks wrong from here. A
// firewall can look the same, so it is for the other members to say.
func (m *MemberState) mayNotListen() bool {
	return m.listener.Reach == Unreachable || m.listener.Reach == Mute && m.moved()
}

// unreachableByPeers reports whether the member does not listen at its listed peer
// URL. Such a member seems healthy, because it still dials the others.
func (m *MemberState) unreachableByPeers() bool {
	if !m.mayNotListen() {
		return false
	}
	reports := filter(m.cluster.obs.Testimony.Links, func(r LinkReport) bool { return r.Member != m.ID && r.Problem == "" })
	if len(reports) == 0 {
		return m.listener.Reach == Unreachable && (m.drifted() || m.moved() && m.cluster.Tally().Voters > 1)
	}
	return !slices.ContainsFunc(reports, func(r LinkReport) bool { return slices.Contains(r.Connected, m.ID) })
}

// moved reports whether the member serves clients at another IP address than the
// one that its peers are told.
func (m *MemberState) moved() bool {
	host := m.peerHost()
	return isIP(host) && !isLocalHost(host) && m.servingHost() != "" &&
		!slices.ContainsFunc(m.ClientURLs, func(url string) bool { return parseAddress(url).host == host })
}

// servingHost is the IP address that the member advertises to other hosts, if any.
func (m *MemberState) servingHost() string {
	for _, url := range m.ClientURLs {
		if host := parseAddress(url).host; isIP(host) && !isLocalHost(host) {
			return host
		}
	}
	return ""
}

// lapsed says what keeps the member's peers from accepting its certificate, now
// or very soon.
func (m *MemberState) lapsed() string {
	cert, now := m.listener.Certificate, m.cluster.obs.At
	if cert.Fault(now) == "" && cert.Fault(now.Add(min(certificateMargin, cert.NotAfter.Sub(cert.NotBefore)/10))) != "" {
		return "expires on " + formatTime(cert.NotAfter)
	}
	return cert.Fault(now)
}

// flaw says why a healthy member would not work once its connections break.
func (m *MemberState) flaw() string {
	switch {
	case m.unreachableByPeers():
		return fmt.Sprintf("%s does not listen at its peer URL %s (%s)", m.Label(), m.listener.URL, m.listener.Detail)
	case m.lapsed() != "":
		return fmt.Sprintf("the peer certificate of %s %s", m.Label(), m.lapsed())
	}
	return ""
}

// linkReport returns the member's own word on its links, if it has given it.
func (m *MemberState) linkReport() (report LinkReport, given bool) {
	for _, r := range m.cluster.obs.Testimony.Links {
		if r.Member == m.ID {
			return r, r.Problem == ""
		}
	}
	return LinkReport{}, false
}

// cutFrom reports whether either of two healthy members says that it is not
// connected to the other. A member that a plan has yet to promote is judged when
// its turn comes.
func (m *MemberState) cutFrom(other *MemberState) bool {
	misses := func(a, b *MemberState) bool {
		report, given := a.linkReport()
		return given && !slices.Contains(report.Connected, b.ID)
	}
	if m == other || m.planned || other.planned || m.leads() || other.leads() {
		return false
	}
	return misses(m, other) || misses(other, m)
}
