package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/compat"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// TestCompatibility fails if anything in promises.txt no longer holds. Additions pass,
// and -rewrite records them.
func TestCompatibility(t *testing.T) {
	const module, path = "github.com/quorate-etcd/quorate", "../compat/promises.txt"
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	source, err := compat.Load("../..", ".", "./cmd/quorate")
	check(err)
	chart, err := os.ReadFile("../../deploy/chart/values.yaml")
	check(err)
	var values map[string]any
	check(yaml.Unmarshal(chart, &values))

	current := slices.Concat(
		source[module].API(),
		compat.Commands((&app{output: textOutput}).rootCommand()),
		exitCodes(),
		source.JSON("report", source[module+"/internal/render"].Scope().Lookup("reportJSON").Type()),
		source.Results(source[module+"/internal/cli"], "report.Result"),
		source.Metrics(),
		source.Annotations(),
		hookVariables(),
		compat.Values("chart ", values),
	)
	for _, line := range current {
		if strings.Contains(line, module+"/internal") {
			t.Errorf("users cannot name a type in: %s", line)
		}
	}
	if *rewrite {
		check(compat.Record(path, current))
	}
	broken, err := compat.Broken(path, current)
	if check(err); len(broken) > 0 {
		t.Errorf("users rely on these, which are gone or have changed:\n%s", strings.Join(broken, "\n"))
	}
}

func exitCodes() (lines []string) {
	for _, outcome := range []advice.Outcome{advice.OK, advice.Failed, advice.Attention, advice.Refused, advice.QuorumLost, advice.Waiting, advice.Unsettled} {
		lines = append(lines, fmt.Sprintf("exit %d for %s", exitCode(outcome), outcome))
	}
	return lines
}

func hookVariables() (lines []string) {
	settings := &membership.Settings{Name: "x", InitialCluster: "x", InitialAdvertisePeerURLs: "x", AdvertiseClientURLs: "x"}
	for _, entry := range inventory.Environment(nil, planner.Step{Machine: &membership.Machine{}, Settings: settings}) {
		name, _, _ := strings.Cut(entry, "=")
		lines = append(lines, "hook "+name)
	}
	return lines
}
