package plannertest

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Look is one round for a question: the probes, and the inquiries that follow them.
func Look(inv membership.Inventory, clusters []*Etcd, observations []membership.Observation, question membership.Question) *membership.View {
	if inv.Hosts != nil {
		inv.Hosts = membership.HostReports{}
	}
	for {
		view := membership.Assess(inv, observations)
		if inv.Hosts != nil && question != nil && describe(inv, clusters, question(view)) {
			continue
		}
		inquiries := view.Inquiries(question)
		if inquiries == nil {
			return view
		}
		for i, q := range inquiries {
			observations[i].Testimony.Add(clusters[i].Inquire(q))
		}
	}
}

// Inquire answers what is asked, and no more.
func (e *Etcd) Inquire(q membership.Inquiry) membership.Testimony {
	var t membership.Testimony
	if len(q.Silent) > 0 {
		t.Hearing = &membership.Hearing{Problem: e.metricsProblem()}
		if !e.NoMetrics {
			t.Hearing.Unheard = slices.DeleteFunc(slices.Clone(q.Silent), func(id membership.MemberID) bool { return e.Member(id).Working() })
		}
	}
	for _, url := range q.PeerURLs {
		t.Listeners = append(t.Listeners, e.listenerAt(url))
	}
	for _, asked := range q.Quotas {
		t.Quotas = append(t.Quotas, membership.Quota{Member: asked.ID, Bytes: e.Quota})
	}
	for _, asked := range q.Links {
		report := membership.LinkReport{Member: asked.ID, Problem: e.metricsProblem()}
		for _, other := range q.Links {
			if other != asked && !e.NoMetrics && !e.Member(other.ID).Deaf && e.Linked(asked.ID, other.ID) {
				report.Connected = append(report.Connected, other.ID)
			}
		}
		t.Links = append(t.Links, report)
	}
	if len(q.Copies) > 0 {
		t.Comparison = e.compare(q.Copies)
	}
	for _, asked := range q.Processes {
		report := membership.ProcessReport{Member: asked.ID, Problem: e.metricsProblem()}
		if !e.NoMetrics {
			report.Process = membership.Process(1 + e.Member(asked.ID).Runs)
		}
		t.Processes = append(t.Processes, report)
	}
	if q.Lock != "" {
		t.Lock = &membership.LockState{Holder: e.LockHolder}
		if e.LockHolder == "unknown" {
			t.Lock = &membership.LockState{Problem: "no reply in time", Inconclusive: true}
		}
	}
	return t
}

func (e *Etcd) metricsProblem() string {
	if e.NoMetrics {
		return "its metrics could not be read"
	}
	return ""
}

func (e *Etcd) compare(voters []membership.Respondent) *membership.Comparison {
	if e.NoReads {
		return &membership.Comparison{Problem: "permission denied"}
	}
	comparison := &membership.Comparison{}
	differ := slices.ContainsFunc(voters, func(v membership.Respondent) bool { return e.Member(v.ID).Missing != e.Member(voters[0].ID).Missing })
	for _, v := range voters {
		if revision := int64(e.Committed) - e.Member(v.ID).Missing; differ {
			data := membership.Copy{Member: v.ID, Revision: revision}
			if e.Member(v.ID).Missing == 0 { // the others have not reached the revision that is hashed
				data.Digest.Hash = 1
			}
			comparison.Copies = append(comparison.Copies, data)
		}
	}
	return comparison
}

func (e *Etcd) listenerAt(url string) membership.Listener {
	for _, m := range e.Members {
		if m.PeerURLs[0] == url {
			return m.listener()
		} else if m.ListensAt == url && m.Condition != Down {
			m.PeerURLs, m.Deaf = []string{url}, false
			found := m.listener()
			found.Misnamed = m.Misnamed
			return found
		}
	}
	return membership.Listener{URL: url, Reach: membership.Unreachable, Detail: "connection refused"}
}

func (m Member) listener() membership.Listener {
	switch {
	case m.Deaf, m.PeerPort == Rejected:
		return membership.Listener{URL: m.PeerURLs[0], Reach: membership.Unreachable, Detail: "connection refused"}
	case m.PeerPort == Dropped:
		return membership.Listener{URL: m.PeerURLs[0], Reach: membership.Mute, Detail: "no connection in time"}
	}
	return membership.Listener{URL: m.PeerURLs[0], Reach: membership.Answered, Certificate: m.PeerCertificate}
}
