//go:build bench

// Package restart compares what quorate restart costs a cluster's writers with what
// restarting its members by hand does. It runs on the rig's hosts, under systemd.
package restart

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/bench/load"
	"github.com/quorate-etcd/quorate/bench/stats"
	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var (
	runs = flag.Int("runs", 5, "how often each method restarts the cluster")
	etcd = flag.String("etcd", "etcd-3.6.17", "the etcd program among the tools")
)

// target is how many times longer the gap must be when members are killed.
const target = 5

func TestMain(m *testing.M) { rig.Main(m) }

// A method restarts every member, and keeps one sample for each run.
type method struct {
	name    string
	restart func()

	gaps, times []time.Duration
	failed      []int
}

func TestRestartAgainstKilling(t *testing.T) {
	f := rig.StartFleet(t, rig.FleetOptions{Etcd: *etcd, TLS: true, Disk: rig.RealDisk})
	inventory := f.WriteInventory(t, rig.Inventory{})
	var clients []*clientv3.Client
	for _, h := range f.Hosts() {
		clients = append(clients, h.Etcd(t))
	}
	inTurn := func(script string) func() {
		return func() {
			for _, h := range f.Hosts() {
				f.Run(t, "ssh", h.Name, script).Want(t, 0)
				f.WaitHealthy(t)
			}
		}
	}
	ours := &method{name: "quorate restart --ssh", restart: func() { f.Quorate(t, "restart", "--ssh", "--yes", "-f", inventory).Want(t, 0) }}
	killing := &method{name: "SIGKILL and start", restart: inTurn("sudo systemctl kill --kill-who=main --signal=KILL etcd && sudo systemctl restart etcd")}
	methods := []*method{ours, killing, {name: "systemctl restart", restart: inTurn("sudo systemctl restart etcd")}}

	for run := range *runs {
		for i := range methods {
			m := methods[(run+i)%len(methods)]
			for _, h := range f.Hosts() {
				h.Do(t, "systemctl reset-failed etcd") // or systemd takes these starts for a crash loop
			}
			f.Hosts()[run%len(clients)].Lead(t)
			gap, failed := load.During(t, func() {
				began := time.Now()
				m.restart()
				m.times = append(m.times, time.Since(began))
			}, clients...)
			m.gaps, m.failed = append(m.gaps, gap), append(m.failed, failed)
		}
	}
	f.WantEqualData(t)

	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "\n%s, %d runs. Medians, with the least and the most.\n\nMETHOD\tLONGEST WRITE GAP\tFAILED WRITES\tTIME\n", *etcd, *runs)
	for _, m := range methods {
		fmt.Fprintf(w, "%s\t%s\t%d (%d to %d)\t%s\n", m.name, summary(m.gaps), stats.Median(m.failed), slices.Min(m.failed), slices.Max(m.failed), summary(m.times))
	}
	sandboxtest.Check(t, w.Flush())
	ratio := float64(stats.Median(killing.gaps)) / float64(stats.Median(ours.gaps))
	fmt.Printf("\nKilling's gap is %.1f times quorate's. The target is at least %d.\n\n", ratio, target)
	if ratio < target {
		t.Error("the target is missed")
	}
}

func summary(samples []time.Duration) string {
	round := func(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
	return fmt.Sprintf("%s (%s to %s)", round(stats.Median(samples)), round(slices.Min(samples)), round(slices.Max(samples)))
}
