//go:build bench

package fleet_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// scrape returns the controller's metrics, or nothing if it is not up yet.
func scrape(t *testing.T) string {
	page, _ := sandboxtest.Fetch(t, "http://"+metricsAddress+"/metrics", nil)
	return page
}

func count(page, line string) int {
	return len(regexp.MustCompile(`(?m)^`+line+`$`).FindAllString(page, -1))
}

func number(t *testing.T, text, label string) float64 {
	_, rest, _ := strings.Cut(text, "\n"+label)
	value, err := strconv.ParseFloat(strings.Fields(rest + " none")[0], 64)
	sandboxtest.Check(t, err)
	return value
}

// cpuTime is how long threads have run, and how long they have been ready and waited for a core.
type cpuTime struct{ running, starved time.Duration }

// cpuTimes has an entry for each program in the rig's PID namespace. The controller's is "controller".
func cpuTimes(t *testing.T, controller int) map[string]cpuTime {
	threads, err := filepath.Glob("/proc/[0-9]*/task/*/schedstat")
	sandboxtest.Check(t, err)
	times := map[string]cpuTime{}
	for _, path := range threads {
		pid := strings.Split(path, "/")[2]
		comm, _ := os.ReadFile("/proc/" + pid + "/comm") // it may just have ended
		stat, _ := os.ReadFile(path)
		var thread cpuTime
		if _, err := fmt.Sscan(string(stat), &thread.running, &thread.starved); err != nil {
			continue
		}
		name := strings.TrimSpace(string(comm))
		switch pid {
		case strconv.Itoa(controller):
			name = "controller"
		case strconv.Itoa(os.Getpid()):
			name = "simulated etcd and test"
		}
		times[name] = cpuTime{times[name].running + thread.running, times[name].starved + thread.starved}
	}
	return times
}

// measureCPU returns the function that reports who has used the cores since.
func measureCPU(t *testing.T, controller int) (report func()) {
	before, idle, since := cpuTimes(t, controller), idleTime(t), time.Now()
	return func() {
		after, span := cpuTimes(t, controller), time.Since(since)
		t.Logf("CPU while deleting, for %s, in %% of one of %d cores:", span.Round(time.Second), runtime.NumCPU())
		idle = idleTime(t) - idle
		others := span*time.Duration(runtime.NumCPU()) - idle
		for _, name := range slices.Sorted(maps.Keys(after)) {
			running := after[name].running - before[name].running
			if others -= running; running > span/200 {
				t.Logf("  %-26s ran %d%%, and waited %d%% for a core", name, 100*running/span, 100*(after[name].starved-before[name].starved)/span)
			}
		}
		t.Logf("  outside the rig %d%%, and idle %d%%", 100*max(others, 0)/span, 100*idle/span)
	}
}

// idleTime is that of all cores together.
func idleTime(t *testing.T) time.Duration {
	var up, idle float64
	_, err := fmt.Sscan(sandboxtest.ReadFile(t, "/proc/uptime"), &up, &idle)
	sandboxtest.Check(t, err)
	return time.Duration(idle * float64(time.Second))
}

func peakMiB(t *testing.T, pid int) int {
	return int(number(t, sandboxtest.ReadFile(t, fmt.Sprintf("/proc/%d/status", pid)), "VmHWM:")) >> 10
}
