//go:build e2e

// Package model checks the model of etcd that the planner is explored against.
// Each step is put to the model and to a real cluster, which must agree on
// whether it is admitted and on what probes then find.
package model

import (
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// Each walk starts from so many voters. cp-1 leads and serves every call. No walk
// says what is admitted: the model does.
var walks = map[string]struct {
	voters int
	steps  string
}{
	"dead voters": {5, `try-add cp-6
		kill cp-5, try-add cp-6
		kill cp-4, try-add cp-6, remove cp-3
		remove cp-5, try-add cp-6
		remove cp-3, try-add cp-6, remove cp-2
		remove cp-4, try-add cp-6
		remove cp-2, remove cp-2, remove cp-1`},
	"unstarted voter": {3, `add-voter cp-4, try-add cp-6
		remove cp-3, try-add cp-6, remove cp-2
		remove cp-4`},
	"frozen voter": {3, `hand-over cp-2, hand-over cp-3, lead cp-1
		freeze cp-3, try-add cp-6, remove cp-2`},
	"dead learner": {1, `add cp-2, add cp-2, add cp-6, promote cp-2, promote cp-1, hand-over cp-2
		start cp-2, kill cp-2, promote cp-2`},
	"learner without a leader": {2, `add cp-3, start cp-3, kill cp-2, outwait cp-3`},
}

func TestModelAgreesWithEtcd(t *testing.T) {
	for _, version := range []string{"3.5.21", "3.5.36", "3.6.17", "3.7.4"} {
		t.Run(version, func(t *testing.T) {
			for name, walk := range walks {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					p := startPair(t, version, walk.voters)
					for step := range strings.SplitSeq(strings.ReplaceAll(walk.steps, "\n", ","), ",") {
						verb, machine, _ := strings.Cut(strings.TrimSpace(step), " ")
						p.do(verb, machine)
						p.compareViews()
					}
				})
			}
		})
	}
}
