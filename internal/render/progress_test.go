package render

import (
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

func TestSettingsAreShownAgainOnlyWhenTheyChange(t *testing.T) {
	var screen strings.Builder
	progress := NewProgress(NewPrinter(&screen, func(string) string { return "" }))
	for _, members := range []string{"a,b,c", "a,b,c", "a,c", "a,c"} {
		progress.Notify(reconcile.Event{Kind: reconcile.Waiting, For: "etcd", Step: planner.Step{
			Action: planner.Start, Member: 1, Machine: &membership.Machine{Name: "c"}, Awaits: planner.ForManualStart,
			Settings: &membership.Settings{InitialCluster: members},
		}})
	}
	for _, want := range []string{"CLUSTER=a,b,c\n", "The members have changed", "CLUSTER=a,c\n"} {
		if strings.Count(screen.String(), want) != 1 {
			t.Errorf("want %q once in:\n%s", want, &screen)
		}
	}
}
