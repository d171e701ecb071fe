package planner

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// MendedPeerURL returns the peer URL that a member would have at its machine's address,
// if it has another and that is for quorate to change.
//
// An observed address need not be the one that etcd uses, as on a host with two
// networks. So there a URL that works is left alone, and a dead member proves nothing.
func MendedPeerURL(m *membership.MemberState) string {
	inv := &m.Cluster.View.Inventory
	// Before 3.5.31 and 3.6.12, updating a learner lists it as a voter.
	if !m.Drifted() || m.Leaving() || m.Learner || inv.Platform.OwnsEtcd {
		return ""
	}
	// Another member that works at an address of its own shows that the inventory's are
	// not the peers'. They may be those of a management network, which peers cannot reach.
	elsewhere := slices.ContainsFunc(m.Cluster.Members, func(other *membership.MemberState) bool {
		return other != m && other.Drifted() && !astray(other)
	})
	if (inv.Source != membership.Declared || elsewhere) && (!astray(m) || m.ProvedDown) {
		return ""
	}
	return m.MachinePeerURL()
}

// astray reports whether the member's peers are known not to reach it at its listed URL.
func astray(m *membership.MemberState) bool {
	if m.URL == "" {
		return m.ProvedDown || !slices.ContainsFunc(m.PeerURLs, func(url string) bool { return m.Cluster.Observation.PeerAnswer(url).Reach != membership.Unreachable })
	}
	return m.UnreachableByPeers() || membership.IsLocalHost(m.PeerHost())
}

// mendPeerURLs tells each cluster where its members are now, and moves the position on.
func (p *planner) mendPeerURLs(at position) (steps []Step) {
	if p.req.Kind != Converge || p.req.Unattended {
		return nil
	}
	for _, m := range p.listed() {
		if m.Drifted() { // whether its listed URL works decides the rest
			for _, url := range m.PeerURLs {
				p.plan.Dialled = append(p.plan.Dialled, membership.PeerRef{Cluster: m.Ref().Cluster, URL: url})
			}
		}
		r, url := at.of(m.Cluster), MendedPeerURL(m)
		if url == "" || slices.ContainsFunc(r.Members, func(other *membership.MemberState) bool { return membership.HasSocket(other.PeerURLs, url) }) {
			continue
		}
		p.plan.Dialled = append(p.plan.Dialled, membership.PeerRef{Cluster: m.Ref().Cluster, URL: url})
		step := newStep(*r, UpdatePeer, m, NewAddress)
		step.PeerURL, step.Subject, step.Via = url, m, membership.IDs(helpers(*r, func(other *membership.MemberState) bool { return other == m }))
		there := m.Cluster.ListenerAt(url)
		if there.Reach != membership.Answered {
			step.Unchecked = []Gap{{NewPeerURLGap, m.Cluster, []*membership.MemberState{m}}}
		}
		due, refusal := p.admitPeerURL(*r, m, there)
		if p.refuse(refusal); !due || p.req.did(step) || !p.confirms(step) {
			continue
		}
		mended := *m
		mended.PeerURLs, mended.Listener = []string{url}, there
		r.Members = seq.Map(r.Members, func(other *membership.MemberState) *membership.MemberState {
			if other == m {
				return &mended
			}
			return other
		})
		if r.Leader == m {
			r.Leader = &mended
		}
		steps = append(steps, step)
	}
	return steps
}

// confirms reports whether the confirmed plan, if there is one, gives that member that URL.
func (p *planner) confirms(step Step) bool {
	return p.req.Confirmed == nil || slices.ContainsFunc(p.req.Confirmed.Steps, func(s Step) bool { return s.Same(step) && s.PeerURL == step.PeerURL })
}

// admitPeerURL decides by what is at the new URL. A wrong one looks healthy, since the
// member goes on dialling its peers, so one that works is given up only for one that is
// seen to work, and only if the member could be spared (rules 2 and 18).
func (p *planner) admitPeerURL(r membership.Roster, m *membership.MemberState, there membership.Listener) (due bool, refusal *Refusal) {
	refuse := func(cause Cause) (bool, *Refusal) {
		return false, &Refusal{Cause: cause, Cluster: m.Cluster, Member: m, Machine: m.Machine, URLs: []string{there.URL}}
	}
	unfit := there.Misnamed || there.Certificate.Fault(m.Cluster.Observation.At) != ""
	found := there.Reach == membership.Answered && (m.URL == "" || m.Cluster.AnswersOn(m, m.Machine))
	switch {
	case len(r.Members) == 1 && len(m.Cluster.Vacant()) == 0 && (!found || unfit):
		return false, nil // nobody needs to reach it
	case !astray(m):
		if !found || unfit || !m.Healthy() {
			return false, nil // it is a finding, and nothing is broken
		}
		if r.Tally().Voters > 1 {
			refusal = Outage{MinTolerance: p.req.MinTolerance}.admit(r, []*membership.MemberState{m})
		}
	case unfit:
		return refuse(PeerCertificateUnfit)
	case found, m.ProvedDown:
	// A firewall may hide the port of a member that serves clients there.
	case there.Reach == membership.Unreachable || !m.UnreachableByPeers() || !m.Cluster.AnswersOn(m, m.Machine):
		return refuse(NotAtNewPeerURL)
	}
	if refusal == nil {
		refusal = p.admitAny(r)
	}
	return refusal == nil, refusal
}
