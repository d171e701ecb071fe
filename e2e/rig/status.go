//go:build e2e || bench

package rig

import (
	"fmt"
	"slices"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// WantStatus waits until quorate's status lists just these members, each written
// as "NAME HEALTH", then " on MACHINE" and " in ZONE" if it has them.
func WantStatus(t testing.TB, quorate func(args ...string) sandboxtest.Result, want ...string) {
	t.Helper()
	sandboxtest.Eventually(t, "the status", func() error {
		var status sandboxtest.Report
		result := quorate("status", "-o", "json")
		result.JSON(t, &status)
		var got []string
		for _, cluster := range status.Clusters {
			for _, m := range cluster.Members {
				line := m.Name + " " + m.Health
				if m.Machine != "" {
					line += " on " + m.Machine
				}
				if m.Zone != "" {
					line += " in " + m.Zone
				}
				got = append(got, line)
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("got %q, want %q from\n%s", got, want, result)
		}
		return nil
	})
}
