package membership

import (
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// This file reads the evidence on how members stand with each other (rule 18).

// certificateMargin is how long a peer certificate must still be valid, for a
// member to count as able to connect again. A short-lived one needs a tenth of its life.
const certificateMargin = time.Hour

// assessListeners notes, for each member that answers, what is at its peer URLs.
func (c *Cluster) assessListeners() {
	// The patient attempts come first, and one URL that works is enough.
	tried := slices.Concat(c.Observation.Testimony.Listeners, c.Observation.Listeners)
	for _, m := range c.Members {
		for _, l := range tried {
			// Seen from elsewhere, a member's localhost is somebody else's.
			ours := HasSocket(m.PeerURLs, l.URL) && (!IsLocal(l.URL) || IsLocal(m.URL))
			if ours && m.URL != "" && (m.Listener.Reach == "" || m.Listener.Reach != Answered && l.Reach == Answered) {
				m.Listener = l
			}
		}
	}
}

// ListenerAt returns what a patient attempt found at a peer URL. It has no Reach if none was made.
func (c *Cluster) ListenerAt(url string) Listener {
	for _, l := range c.Observation.Testimony.Listeners {
		if l.URL == url {
			return l
		}
	}
	return Listener{URL: url}
}

// MachinePeerURL is where the member would listen at its machine's address, if that can be told.
func (m *MemberState) MachinePeerURL() string {
	url := m.Cluster.PeerURLFor(m.Machine)
	if _, rest, ok := strings.Cut(url, "://"); ok && IsLocalHost(m.PeerHost()) && m.URL != "" {
		// That is etcd's default, and its scheme says nothing of how the member listens.
		return ParseAddress(m.URL).Scheme + "://" + rest
	}
	return url
}

// mayNotListen reports whether the member's peer URL looks wrong from here. A
// firewall can look the same, so it is for the other members to say.
func (m *MemberState) mayNotListen() bool {
	return m.Listener.Reach == Unreachable || m.Listener.Reach == Mute && m.Moved()
}

// UnreachableByPeers reports whether the member does not listen at its listed peer
// URL. Such a member seems healthy, because it still dials the others.
func (m *MemberState) UnreachableByPeers() bool {
	if !m.mayNotListen() {
		return false
	}
	reports := seq.Filter(m.Cluster.Observation.Testimony.Links, func(r LinkReport) bool { return r.Member != m.ID && r.Problem == "" })
	if len(reports) == 0 {
		return m.Listener.Reach == Unreachable && (m.Drifted() || m.Moved() && m.Cluster.Tally().Voters > 1)
	}
	return !slices.ContainsFunc(reports, func(r LinkReport) bool { return slices.Contains(r.Connected, m.ID) })
}

// Moved reports whether the member serves clients at another IP address than the
// one that its peers are told.
func (m *MemberState) Moved() bool {
	host := m.PeerHost()
	return isIP(host) && !IsLocalHost(host) && m.ServingHost() != "" &&
		!slices.ContainsFunc(m.ClientURLs, func(url string) bool { return ParseAddress(url).Host == host })
}

// ServingHost is the IP address that the member advertises to other hosts, if any.
func (m *MemberState) ServingHost() string {
	for _, url := range m.ClientURLs {
		if host := ParseAddress(url).Host; isIP(host) && !IsLocalHost(host) {
			return host
		}
	}
	return ""
}

// CertificateLapses reports whether the member's peers do not accept its
// certificate, now or very soon.
func (m *MemberState) CertificateLapses() bool {
	cert, now := m.Listener.Certificate, m.Cluster.Observation.At
	return cert.Fault(now) != "" || cert.Fault(now.Add(min(certificateMargin, cert.NotAfter.Sub(cert.NotBefore)/10))) != ""
}

// CanReconnect reports whether a healthy member would still work once its
// connections break.
func (m *MemberState) CanReconnect() bool { return !m.UnreachableByPeers() && !m.CertificateLapses() }

// LinkReport returns the member's own word on its links, if it has given it.
func (m *MemberState) LinkReport() (report LinkReport, given bool) {
	for _, r := range m.Cluster.Observation.Testimony.Links {
		if r.Member == m.ID {
			return r, r.Problem == ""
		}
	}
	return LinkReport{}, false
}

// CutFrom reports whether either of two healthy members says that it is not
// connected to the other. A member that a plan has yet to promote is judged when
// its turn comes.
func (m *MemberState) CutFrom(other *MemberState) bool {
	misses := func(a, b *MemberState) bool {
		report, given := a.LinkReport()
		return given && !slices.Contains(report.Connected, b.ID)
	}
	if m == other || m.Planned || other.Planned || m.Leads() || other.Leads() {
		return false
	}
	return misses(m, other) || misses(other, m)
}
