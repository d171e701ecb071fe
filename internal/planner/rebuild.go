package planner

import (
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// RebuildRequest is what the operator says about a rebuild, and what its run remembers.
type RebuildRequest struct {
	// Gone names the machines and members that are destroyed, or will stay off.
	Gone []string
	// From names the machine whose data is used, newest or not.
	From string
	// OverData lets a snapshot take the place of data that machines still hold.
	OverData bool
	// Clusters, if set, are the only ones that may be rebuilt.
	Clusters []string

	// Confirmed is the plan that was agreed to, and Done the steps taken since.
	Confirmed *RebuildPlan
	Done      []RebuildStep
}

// RebuildPlan is the way back from lost quorum. It has steps or refusals, never both.
type RebuildPlan struct {
	Survey   *membership.Survey
	Clusters []*ClusterRebuild
	// Kept are the clusters that have quorum, and are left alone.
	Kept     []*membership.ClusterSurvey
	Steps    []RebuildStep
	Refusals []*RebuildRefusal
}

// Basis is why a new cluster starts from the data that it does.
type Basis string

// What a new cluster can start from.
const (
	NewestLog   Basis = "newest-log"
	NamedData   Basis = "named"
	SnapshotOf  Basis = "snapshot"
	Interrupted Basis = "unfinished-rebuild"
)

// ClusterRebuild is one cluster's part of a [RebuildPlan].
type ClusterRebuild struct {
	*membership.ClusterSurvey
	// Source is where the new cluster starts.
	Source *membership.Site
	Basis  Basis
	// Record is the one that was found, or else the one to write.
	Record membership.RebuildRecord
	// Outrun is the highest revision that any of the old data is known to have reached.
	Outrun int64
	// PassedOver are the sites that may hold writes which the new cluster will lack.
	PassedOver []*membership.Site
	// Gone are the old members that cannot be fenced. GoneMajority is set if they
	// would have quorum among themselves.
	Gone         []membership.Member
	GoneMajority bool
	// Intact is set if a majority of the old voters only needs to be started.
	Intact bool

	// serving is set if the new cluster has quorum already.
	serving bool
}

// RebuildCause is the kind of a [RebuildRefusal].
type RebuildCause int

// Why a rebuild is refused. Each says which fields of the refusal it sets, beside Cluster.
const (
	PlatformOwnsEtcd RebuildCause = iota + 1
	NoMachines
	HooksMayWipe
	QuorumLives   // at Answer
	QuorumMayLive // among Sites
	NotReached    // Sites
	OutOfReach    // Sites, as Answer says
	GoneAnswers   // Sites
	Unfenced      // whatever gave Answer
	Unaccounted   // Members
	UnknownGone   // Name
	UnusableFrom  // Name, which is Sites if it is a machine
	NoData
	SelfStarted      // Sites
	OtherCluster     // Sites
	DamagedData      // Sites, beside Best if that is set
	RivalData        // Sites, beside Best
	SnapshotOverData // Sites
	NoAddress        // Sites
	NoRoom           // Sites need Bytes
	StepUndone       // Step
	PlanOvertaken

	// RebuildCauses is one more than the last of them.
	RebuildCauses
)

// RebuildRefusal is why a rebuild does not start, or go on.
type RebuildRefusal struct {
	Cause   RebuildCause
	Cluster *membership.ClusterSurvey
	Sites   []*membership.Site
	Best    *membership.Site
	Members []membership.Member
	Answer  membership.Answer
	Name    string
	Bytes   uint64
	Step    RebuildStep
}

// Rebuild plans a new cluster in place of each that has lost quorum. Only the plan's
// [RebuildPlan.Next] steps may be taken; then everything is surveyed and planned again.
func Rebuild(survey *membership.Survey, req RebuildRequest) RebuildPlan {
	plan := RebuildPlan{Survey: survey}
	if survey.Inventory.Platform.OwnsEtcd {
		plan.Refusals = []*RebuildRefusal{{Cause: PlatformOwnsEtcd}}
		return plan
	}
	var alive []*RebuildRefusal
	for _, c := range survey.Clusters {
		if len(req.Clusters) > 0 && !slices.Contains(req.Clusters, c.Spec.Name) {
			continue
		}
		r := &rebuilder{ClusterRebuild: &ClusterRebuild{ClusterSurvey: c}, survey: survey, req: &req}
		refusal := r.decide()
		if refusal == nil {
			plan.Clusters, plan.Steps = append(plan.Clusters, r.ClusterRebuild), append(plan.Steps, r.steps...)
			continue
		}
		if refusal.Cluster = c; refusal.Cause == QuorumLives && req.Confirmed.Cluster(c.Spec.Name) == nil {
			plan.Kept, alive = append(plan.Kept, c), append(alive, refusal)
		} else {
			plan.Refusals = append(plan.Refusals, refusal)
		}
	}
	switch unknown := slices.IndexFunc(req.Gone, func(name string) bool { return !surveyKnows(survey, name) }); {
	case len(plan.Refusals) > 0:
	case len(plan.Clusters) == 0:
		plan.Refusals = alive
	case unknown >= 0 && req.Confirmed == nil:
		plan.Refusals = []*RebuildRefusal{{Cause: UnknownGone, Name: req.Gone[unknown]}}
	}
	if plan.Steps = orderRebuild(plan.Steps); len(plan.Refusals) > 0 {
		plan.Steps = nil
	}
	return plan
}

// Cluster returns the plan for the cluster of that name, or nil. p may be nil.
func (p *RebuildPlan) Cluster(name string) *ClusterRebuild {
	if p == nil {
		return nil
	}
	return seq.Find(p.Clusters, func(c *ClusterRebuild) bool { return c.Spec.Name == name })
}

func surveyKnows(survey *membership.Survey, name string) bool {
	return survey.Inventory.Machine(name) != nil || slices.ContainsFunc(survey.Clusters, func(c *membership.ClusterSurvey) bool {
		return slices.ContainsFunc(c.StoredMembers(), func(m membership.Member) bool { return memberCalled(c, m, name) })
	})
}

func memberCalled(c *membership.ClusterSurvey, m membership.Member, word string) bool {
	return strings.EqualFold(word, m.Label()) || word == m.ID.String() || strings.EqualFold(word, c.Spec.Naming.MachineName(m.Name))
}

// rebuilder holds one cluster while its rebuild is planned.
type rebuilder struct {
	*ClusterRebuild
	survey *membership.Survey
	req    *RebuildRequest
	steps  []RebuildStep
}

// decide fills in the cluster's plan, or returns the first reason against it.
func (r *rebuilder) decide() *RebuildRefusal {
	r.findInterrupted()
	for _, check := range []func() *RebuildRefusal{
		r.checkNoQuorum, r.checkMachines, r.checkNoMajority, r.checkFenceable, r.checkMembers,
		r.chooseSource, r.checkRoom, r.checkConfirmed, r.laySteps,
	} {
		if refusal := check(); refusal != nil {
			return refusal
		}
	}
	return nil
}

// checkConfirmed keeps a run from recovering what nobody agreed to: another cluster,
// or the new one, should that lose quorum too.
func (r *rebuilder) checkConfirmed() *RebuildRefusal {
	agreed := r.req.Confirmed.Cluster(r.Spec.Name)
	if r.req.Confirmed != nil && (agreed == nil || agreed.Basis == Interrupted && r.Basis != Interrupted) {
		return &RebuildRefusal{Cause: PlanOvertaken}
	}
	return nil
}

// refuseSites refuses if there are any sites.
func refuseSites(cause RebuildCause, sites []*membership.Site) *RebuildRefusal {
	if len(sites) == 0 {
		return nil
	}
	return &RebuildRefusal{Cause: cause, Sites: sites}
}
