//go:build bench

// Package speed times quorate beside what it must keep up with: the bare etcd
// calls, kubeadm and etcdctl. docs/performance.md gives the method and the figures.
package speed

import (
	"flag"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/e2e/rig"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var (
	applyRuns   = flag.Int("apply-runs", 7, "runs of each side of each membership change")
	leaveRuns   = flag.Int("leave-runs", 5, "runs of each side of each comparison with kubeadm")
	statusRuns  = flag.Int("status-runs", 31, "runs of each side of the comparison with etcdctl")
	distantRuns = flag.Int("distant-runs", 3, "runs of each side of each comparison over a slow link")
	largeRuns   = flag.Int("large-runs", 3, "runs of each side of the join with a large database")
	largeMiB    = flag.Int("large-mib", 2048, "the size of that database")
	etcd        = flag.String("etcd", "etcd-3.6.17", "the etcd program's name among the tools")
	chartFile   = flag.String("chart", "performance.svg", "where to write the chart, relative to the checkout")
	baseline    = flag.String("baseline", "", "another build of quorate, whose status is timed beside this one's")
	showRuns    = flag.Bool("show-runs", false, "log what each timed command prints")
)

func TestMain(m *testing.M) { rig.Main(m) }

// TestSpeed fails if a command does not do its job. A missed target is a figure
// to report, and depends on the host, so it does not.
func TestSpeed(t *testing.T) {
	if min(*applyRuns, *leaveRuns, *statusRuns, *distantRuns, *largeRuns) < 1 {
		t.Fatal("every comparison needs at least one run")
	}
	st.Quorate(t) // Build it before any clock starts.

	var status, apply, distant, large, leave, last, refusal []*row
	t.Run("status", func(t *testing.T) { status = compareStatus(t) })
	t.Run("apply", func(t *testing.T) { apply = compareChanges(t) })
	t.Run("distant", func(t *testing.T) { distant = compareDistant(t) })
	t.Run("large", func(t *testing.T) { large = compareLargeJoin(t) })
	t.Run("last", func(t *testing.T) { last = compareLastMember(t) })

	// kubeadm spends two minutes asleep before it gives up; others can use them.
	var background sync.WaitGroup
	asleep := make(chan struct{})
	goOn := sync.OnceFunc(func() { close(asleep) })
	background.Go(func() {
		defer goOn()
		t.Run("refusal", func(t *testing.T) { refusal = compareRefusals(t, goOn) })
	})
	<-asleep
	t.Run("leave", func(t *testing.T) { leave = compareLeaves(t) })
	background.Wait()

	report(t, apply, large, leave, last, refusal, status, distant)
}

// interleave gives both sides their turn in one run. They alternate at going
// first, so that neither always follows the other.
func interleave(run int, ours, theirs func()) {
	if run%2 == 1 {
		ours, theirs = theirs, ours
	}
	ours()
	theirs()
}

// timed runs a command and returns the milliseconds from before its fork to after
// its exit.
func timed(t *testing.T, cmd *exec.Cmd, code int, phrases ...string) float64 {
	t.Helper()
	result := st.Spawn(t, cmd).Wait().Want(t, code, phrases...)
	if *showRuns {
		t.Log(result)
	}
	return milliseconds(result.Elapsed)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
