//go:build bench

package fleet_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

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

func cpuSeconds(t *testing.T) float64 { return number(t, scrape(t), "process_cpu_seconds_total") }

func peakMiB(t *testing.T, pid int) int {
	return int(number(t, sandboxtest.ReadFile(t, fmt.Sprintf("/proc/%d/status", pid)), "VmHWM:")) >> 10
}
