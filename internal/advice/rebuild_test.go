package advice_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// cp-1 is seen to be fenced, cp-2 was lost during the run, and cp-3 was never reached.
func TestLeftStopped(t *testing.T) {
	machines := []membership.Machine{{Name: "cp-1"}, {Name: "cp-2"}, {Name: "cp-3"}}
	lost := &membership.Site{Machine: &machines[1], Problem: "connection refused"}
	cluster := &membership.ClusterSurvey{Sites: []*membership.Site{
		{Machine: &machines[0], Examination: membership.Examination{Undo: []string{"start etcd"}}},
		lost,
		{Machine: &machines[2], Problem: "no route to host"},
	}}
	survey := &membership.Survey{Inventory: membership.Inventory{Machines: machines}, Clusters: []*membership.ClusterSurvey{cluster}}
	onLost := func(action planner.RebuildAction, basis planner.Basis) []planner.RebuildStep {
		return []planner.RebuildStep{{Action: action, Cluster: &planner.ClusterRebuild{ClusterSurvey: cluster, Basis: basis}, Site: lost}}
	}
	for name, c := range map[string]struct {
		taken []planner.RebuildStep
		want  []string
	}{
		"before any step":            {nil, []string{"cp-1: start etcd"}},
		"after the fence":            {onLost(planner.Fence, planner.NewestLog), []string{"cp-1: start etcd", "cp-2: --dry-run"}},
		"with new data":              {onLost(planner.RecoverData, planner.NewestLog), nil},
		"with an earlier run's data": {onLost(planner.Fence, planner.Interrupted), nil},
	} {
		got := seq.Map(advice.LeftStopped(survey, c.taken), func(f advice.Finding) string {
			return f.Machine + ": " + regexp.MustCompile(`start etcd|--dry-run`).FindString(f.Remedy.String())
		})
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
