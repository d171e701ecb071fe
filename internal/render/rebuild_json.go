package render

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/recovery"
)

// Rebuilt is the result of rebuild.
type Rebuilt struct {
	Clusters   []rebuiltJSON `json:"clusters"`
	MovedAside []movedJSON   `json:"movedAside"`
	Hashes
}

type rebuiltJSON struct {
	Name string `json:"name"`
	// Kept is set for a cluster that has quorum.
	Kept     bool          `json:"kept"`
	Machines []siteJSON    `json:"machines"`
	Source   string        `json:"source"`
	Basis    planner.Basis `json:"basis"`
	Why      string        `json:"why"`
	// Recovered is set by the run that makes the new data.
	Recovered *datadir.Result `json:"recovered,omitempty"`
}

type siteJSON struct {
	Name      string               `json:"name"`
	Problem   string               `json:"problem"`
	Running   bool                 `json:"running"`
	Damage    string               `json:"damage"`
	ClusterID membership.ClusterID `json:"clusterID"`
	MemberID  membership.MemberID  `json:"memberID"`
	LastTerm  uint64               `json:"lastTerm"`
	LastIndex uint64               `json:"lastIndex"`
}

type movedJSON struct {
	Cluster string `json:"cluster"`
	Machine string `json:"machine"`
	Path    string `json:"path"`
}

// RebuildResult describes a plan, and the run of it, which may be zero. A cluster's
// machines are as they were when its data was chosen.
func RebuildResult(plan *planner.RebuildPlan, run recovery.RebuildResult) Rebuilt {
	result := Rebuilt{MovedAside: movedAside(run.Steps), Hashes: Hashes{[]hashJSON{}}}
	if run.View != nil {
		result.Hashes = HashesResult(run.View)
	}
	result.Clusters = each(plan.Survey.Clusters, func(c *membership.ClusterSurvey) rebuiltJSON {
		entry, chosen := rebuiltJSON{Name: c.Spec.Name, Kept: slices.Contains(plan.Kept, c)}, plan.Cluster(c.Spec.Name)
		for _, step := range run.Steps {
			if step.Recovered != nil && step.Cluster.Spec.Name == c.Spec.Name {
				c, chosen, entry.Recovered = step.Cluster.ClusterSurvey, step.Cluster, step.Recovered
			}
		}
		if chosen != nil {
			entry.Source, entry.Basis, entry.Why = chosen.Source.Machine.Name, chosen.Basis, advice.RebuildBasis(chosen)
		}
		entry.Machines = each(c.Sites, func(s *membership.Site) siteJSON {
			d := &s.Disk
			return siteJSON{s.Machine.Name, s.Problem, d.Running, d.Damage, d.ClusterID, d.MemberID, d.Last.Term, d.Last.Index}
		})
		return entry
	})
	return result
}

// rebuildStepsToJSON lists the steps that added members before the one that they are part of.
func rebuildStepsToJSON(records []recovery.StepRecord) (steps []stepJSON) {
	for _, r := range records {
		step := stepJSON{Action: planner.Action(r.Action), Machine: r.Machine(), Reason: advice.RebuildStep(r.RebuildStep), State: r.State, FragileZones: []string{}}
		if !r.Action.Shared() {
			step.Cluster = r.Cluster.Spec.Name
		}
		if r.Site != nil {
			step.Name, step.Zone = r.Cluster.Spec.MemberName(r.Site.Machine), r.Site.Machine.Zone
		}
		steps = append(append(steps, each(r.Steps, stepToJSON)...), step)
	}
	return steps
}
