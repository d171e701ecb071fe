//go:build bench

package speed

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// compareStatus gives each side one endpoint of five, from which to find the rest.
func compareStatus(t *testing.T) []*row {
	peakrss := st.Build(t, "./bench/peakrss")
	cp := startEtcd(t, 5)
	flags := append(cp.ClientCert.ClientFlags(), "--endpoints="+cp.Main().Member("cp-1").ClientURL)
	last := cp.Main().Member("cp-5")

	status := func() *exec.Cmd { return st.Command(t, append([]string{"status"}, flags...)...) }
	etcdctl := func(what string) *exec.Cmd {
		return exec.Command(st.Tool(t, "etcdctl"), slices.Concat([]string{"endpoint", what, "--cluster"}, flags)...)
	}
	mib := func(cmd *exec.Cmd) float64 {
		wrapped := exec.Command(peakrss, cmd.Args...)
		wrapped.Env = cmd.Env
		kib, err := strconv.Atoi(strings.TrimSpace(st.Spawn(t, wrapped).Wait().Want(t, 0).Stdout))
		st.Check(t, err)
		return float64(kib) / 1024
	}

	times := &row{work: "status, five members", rival: "etcdctl", target: &target{"no slower", func(theirs float64) float64 { return theirs }}}
	memory := &row{work: "status, peak memory", rival: "etcdctl", unit: inMiB, target: &target{"fixed", func(float64) float64 { return 64 }}}
	for run := range *statusRuns {
		interleave(run, func() {
			times.ours.add(timed(t, status(), 0, last.Name))
			memory.ours.add(mib(status()))
		}, func() {
			times.theirs.add(timed(t, etcdctl("status"), 0, last.ClientURL) + timed(t, etcdctl("health"), 0, last.ClientURL))
			memory.theirs.add(max(mib(etcdctl("status")), mib(etcdctl("health"))))
		})
	}
	if *baseline == "" {
		return []*row{times, memory}
	}
	change := &row{work: "status, against another build", rival: "baseline", target: &target{"1.25 ×", func(theirs float64) float64 { return 1.25 * theirs }}}
	for run := range *statusRuns {
		other := status()
		other.Path = *baseline
		interleave(run, func() { change.ours.add(timed(t, status(), 0, last.Name)) }, func() { change.theirs.add(timed(t, other, 0, last.Name)) })
	}
	return []*row{times, memory, change}
}
