//go:build bench

package speed

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// compareStatus gives each side one endpoint of five, from which to find the rest.
func compareStatus(t *testing.T) []*row {
	peakrss := st.Build(t, "./bench/peakrss")
	cp := startEtcd(t, 5)
	flags := endpointFlags(cp, "cp-1")
	mib := func(cmd *exec.Cmd) float64 {
		wrapped := exec.Command(peakrss, cmd.Args...)
		wrapped.Env = cmd.Env
		kib, err := strconv.Atoi(strings.TrimSpace(st.Spawn(t, wrapped).Wait().Want(t, 0).Stdout))
		st.Check(t, err)
		return float64(kib) / 1024
	}

	times := &row{work: "status, five members", rival: "etcdctl", target: fraction(2)}
	memory := &row{work: "status, peak memory", rival: "etcdctl", unit: inMiB, target: fixed("fixed", 35)}
	for run := range *statusRuns {
		timeStatus(t, times, run, func(here *exec.Cmd) *exec.Cmd { return here }, cp, "cp-1")
		memory.ours.add(mib(status(t, flags)))
		memory.theirs.add(max(mib(etcdctl(t, "status", flags)), mib(etcdctl(t, "health", flags))))
	}
	if *baseline == "" {
		return []*row{times, memory}
	}
	change := &row{work: "status, against another build", rival: "baseline", target: multiple(1.25)}
	for run := range *statusRuns {
		other := status(t, flags)
		other.Path = *baseline
		interleave(run, func() { change.ours.add(timed(t, status(t, flags), 0, "cp-5")) }, func() { change.theirs.add(timed(t, other, 0, "cp-5")) })
	}
	return []*row{times, memory, change}
}

// timeStatus adds one run on five members to a row. place says where the commands run.
func timeStatus(t *testing.T, r *row, run int, place func(*exec.Cmd) *exec.Cmd, cp *sandbox.ControlPlane, endpoints ...string) {
	flags, last := endpointFlags(cp, endpoints...), cp.Main().Member("cp-5")
	interleave(run, func() {
		r.ours.add(timed(t, place(status(t, flags)), 0, last.Name))
	}, func() {
		r.theirs.add(timed(t, place(etcdctl(t, "status", flags)), 0, last.ClientURL) + timed(t, place(etcdctl(t, "health", flags)), 0, last.ClientURL))
	})
}

func endpointFlags(cp *sandbox.ControlPlane, machines ...string) []string {
	urls := seq.Map(machines, func(name string) string { return cp.Main().Member(name).ClientURL })
	return append(cp.ClientCert.ClientFlags(), "--endpoints="+strings.Join(urls, ","))
}

func status(t *testing.T, flags []string) *exec.Cmd {
	return st.Command(t, append([]string{"status"}, flags...)...)
}

// etcdctl is told to find the members, unless it has been given them all.
func etcdctl(t *testing.T, what string, flags []string) *exec.Cmd {
	find := "--cluster=" + strconv.FormatBool(!strings.Contains(flags[len(flags)-1], ","))
	return exec.Command(st.Tool(t, "etcdctl"), slices.Concat([]string{"endpoint", what, find}, flags)...)
}
