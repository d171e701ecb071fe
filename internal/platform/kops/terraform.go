package kops

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/deletion"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/kops/terraform"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// CheckPlan says whether a Terraform plan spares the volumes and groups of every
// member that is still listed. It traces resources to members, and leaves the
// judgement of each to [deletion.Check].
//
// A change that it does not understand is refused, unless harmless has the
// resource's address or type.
func CheckPlan(plan *terraform.Plan, view *membership.View, harmless []string) advice.Verdict {
	if verdict := advice.ExplainDestroy(view, deletion.Check(view, nil)); len(verdict.Refusals) > 0 {
		return verdict
	}
	t := newTracer(plan, view)
	if refusal := t.wrongCluster(plan); refusal != nil {
		return advice.Verdict{Refusals: advice.Refusals{refusal}}
	}
	for _, v := range t.volumes {
		switch {
		case v.Fate == terraform.Kept:
		case v.Member == "" || !t.seen(v.Cluster):
			t.untraceable(v.Resource, v.Cluster)
		default:
			t.weigh(v.Resource, "volume", t.listed(etcdName(v)))
		}
	}
	for _, g := range t.groups {
		if g.Fate != terraform.Kept {
			t.weighGroup(g)
		}
	}
	for _, r := range plan.Unknown {
		t.unclear = append(t.unclear, unclearChange{r, t.membersAt(r.IPs)})
	}
	t.refuseUnclear(harmless)

	switch {
	case len(t.verdict.Refusals) > 0:
		t.verdict.Notes = nil
	case len(t.volumes)+len(t.groups) == 0:
		t.note("The plan has no etcd volume or control-plane group of kops, so it destroys none.")
	case len(t.verdict.Notes) == 0:
		t.note("The plan destroys no etcd volume or control-plane group.")
	}
	return t.verdict
}

// tracer holds the part of a plan that belongs to the observed control plane.
type tracer struct {
	view    *membership.View
	owner   string
	volumes []terraform.Volume
	groups  []terraform.Group
	unclear []unclearChange
	verdict advice.Verdict
}

func (t *tracer) note(format string, args ...any) {
	t.verdict.Notes = append(t.verdict.Notes, fmt.Sprintf(format, args...))
}

func newTracer(plan *terraform.Plan, view *membership.View) *tracer {
	t := &tracer{view: view}
	for _, c := range view.Clusters {
		for _, m := range c.Members {
			_, owner := identity(m.Member)
			t.owner = cmp.Or(t.owner, owner)
		}
	}
	// Nearly every kops cluster has members a, b and c: its name tells them apart.
	foreign := func(r terraform.Resource) bool {
		label := func(name string) string { return strings.ReplaceAll(strings.ToLower(name), ".", "-") }
		return t.owner != "" && r.Owner != "" && label(r.Owner) != label(t.owner)
	}
	t.volumes = slices.DeleteFunc(slices.Clone(plan.Volumes), func(v terraform.Volume) bool { return foreign(v.Resource) })
	t.groups = slices.DeleteFunc(slices.Clone(plan.Groups), func(g terraform.Group) bool { return foreign(g.Resource) })
	return t
}

// identity returns a member's name, which one that has not started has only in
// its peer URL, and its kops cluster's if that URL gives it.
func identity(m membership.Member) (name, owner string) {
	for _, raw := range m.PeerURLs {
		endpoint, _ := layout.ParseEndpoint(raw)
		if name, owner, ok := splitHost(endpoint.Host); ok {
			return cmp.Or(m.Name, name), owner
		}
	}
	return m.Name, ""
}

// etcdName is what etcd calls a volume's member.
func etcdName(v terraform.Volume) string { return cmp.Or(v.EtcdName, MemberName(v.Cluster, v.Member)) }

// members returns the listed members that match. It looks in every cluster, since
// one that is reached by --endpoints is always called main.
func (t *tracer) members(match func(*membership.MemberState) bool) []*membership.MemberState {
	var found []*membership.MemberState
	for _, c := range t.view.Clusters {
		for _, m := range c.Members {
			if match(m) {
				found = append(found, m)
			}
		}
	}
	return found
}

// listed returns the members of that name in etcd.
func (t *tracer) listed(name string) []*membership.MemberState {
	return t.members(func(m *membership.MemberState) bool {
		its, _ := identity(m.Member)
		return strings.EqualFold(its, name)
	})
}

// membersAt returns the members that are known to have one of the addresses.
func (t *tracer) membersAt(ips []string) []*membership.MemberState {
	return t.members(func(m *membership.MemberState) bool {
		var hosts []string
		for _, url := range m.PeerURLs {
			peer, _ := layout.ParseEndpoint(url)
			hosts = append(hosts, peer.Host)
		}
		if m.Machine != nil {
			hosts = append(hosts, m.Machine.Addresses...)
		}
		return slices.ContainsFunc(hosts, func(host string) bool { return slices.Contains(ips, host) })
	})
}

// seen reports whether any name that a cluster's volumes give is listed.
func (t *tracer) seen(cluster string) bool {
	return slices.ContainsFunc(t.volumes, func(v terraform.Volume) bool {
		isListed := func(peer string) bool { return len(t.listed(MemberName(cluster, peer))) > 0 }
		return v.Cluster == cluster && (len(t.listed(etcdName(v))) > 0 || slices.ContainsFunc(v.Peers, isListed))
	})
}

func (t *tracer) wrongCluster(plan *terraform.Plan) *advice.Refusal {
	r := &advice.Refusal{
		Outcome: advice.Failed, Code: codeWrongCluster,
		Remedy: say("Run quorate against the control plane that the plan is for"),
	}
	switch {
	case len(plan.Volumes)+len(plan.Groups) == 0:
		return nil
	case len(t.volumes)+len(t.groups) == 0:
		owners := map[string]bool{}
		for _, v := range plan.Volumes {
			owners[v.Owner] = true
		}
		for _, g := range plan.Groups {
			owners[g.Owner] = true
		}
		r.Summary = fmt.Sprintf("this is the wrong cluster: the plan is for %s, and these members are of %s", strings.Join(slices.Sorted(maps.Keys(owners)), ", "), t.owner)
	case len(t.volumes) > 0 && !slices.ContainsFunc(t.volumes, func(v terraform.Volume) bool { return t.seen(v.Cluster) }):
		r.Summary = "this is the wrong cluster: none of the member names in the plan's volume tags is listed"
		var listed []string
		for _, c := range t.view.Clusters {
			for _, m := range c.Members {
				listed = append(listed, m.Label())
			}
		}
		r.Details = []string{"The volumes are for " + seq.Join(t.volumes, ", ", etcdName), "The members are " + strings.Join(listed, ", ")}
	default:
		return nil
	}
	return r
}

func (t *tracer) untraceable(r terraform.Resource, cluster string) {
	t.verdict.Refusals = append(t.verdict.Refusals, &advice.Refusal{
		Outcome: advice.Failed, Code: codeUntraceable,
		Summary: fmt.Sprintf("cannot tell whether the member of %s is still listed", r.Address),
		Details: []string{fmt.Sprintf("The plan would %s it, and no etcd cluster that quorate reached fits the volumes of %s", r.Fate, cluster)},
		Remedy:  say("Reach every etcd cluster, with --platform kops or with -f and the kops manifests"),
	})
}

// weigh records one changed resource. A machine's resources share one refusal.
func (t *tracer) weigh(r terraform.Resource, kind string, members []*membership.MemberState) {
	if len(members) == 0 {
		t.note("%s (%s) holds no listed member.", r.Address, r.Fate)
		return
	}
	if !r.Fate.Destroys() {
		t.unclear = append(t.unclear, unclearChange{r, members})
		return
	}
	for _, m := range members {
		for _, refusal := range advice.ExplainAll(t.view, deletion.Check(t.view, []string{m.ID.String()}).Refusals) {
			if same := find(t.verdict.Refusals, func(old *advice.Refusal) bool { return old.Member == refusal.Member }); same != nil {
				refusal = same
			} else {
				refusal.Summary = fmt.Sprintf("the plan would destroy the %s of %s, which is still a member of %s", kind, m.Label(), m.Ref().Cluster)
				refusal.Details = nil
				t.verdict.Refusals = append(t.verdict.Refusals, refusal)
			}
			if detail := fmt.Sprintf("%s: %s", r.Address, r.Fate); !slices.Contains(refusal.Details, detail) {
				refusal.Details = append(refusal.Details, detail)
			}
		}
	}
}
