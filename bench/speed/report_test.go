//go:build bench

package speed

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/quorate-etcd/quorate/bench/stats"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// A unit is what a row's samples count.
type unit int

const (
	inMilliseconds unit = iota
	inMiB
	inWrites
)

func (u unit) format(value float64) string {
	switch {
	case u == inMiB:
		return fmt.Sprintf("%.0f MiB", value)
	case u == inWrites:
		return fmt.Sprintf("%.0f", value)
	case value >= 100_000:
		return fmt.Sprintf("%.0f s", value/1000)
	case value >= 1000:
		return fmt.Sprintf("%.2f s", value/1000)
	}
	return fmt.Sprintf("%.0f ms", value)
}

// samples holds one figure for each run.
type samples []float64

func (s *samples) add(value float64) { *s = append(*s, value) }

func (s *samples) median() float64 { return stats.Median(*s) }

// A target is the most that quorate's median may be, given the rival's.
type target struct {
	rule  string
	limit func(theirs float64) float64
}

func fraction(divisor float64) *target {
	return &target{fmt.Sprintf("1/%g", divisor), func(theirs float64) float64 { return theirs / divisor }}
}

func multiple(factor float64) *target {
	return &target{fmt.Sprintf("%g x", factor), func(theirs float64) float64 { return theirs * factor }}
}

func fixed(rule string, limit float64) *target {
	return &target{rule, func(float64) float64 { return limit }}
}

// A row compares quorate with a rival at one job.
type row struct {
	work, rival string
	unit        unit
	// target is nil for a figure that is only reported.
	target       *target
	ours, theirs samples
}

func (r *row) limit() float64 { return r.target.limit(r.theirs.median()) }

func (r *row) verdict() string {
	if r.target == nil {
		return "\t"
	}
	goal := fmt.Sprintf("%s (%s)\t", r.unit.format(r.limit()), r.target.rule)
	if excess := r.ours.median() - r.limit(); excess > 0 {
		return goal + "MISSED by " + r.unit.format(excess)
	}
	return goal + "met"
}

func (r *row) summary(s samples) string {
	text := r.unit.format(s.median())
	if len(s) > 1 {
		text += fmt.Sprintf(" (%s to %s)", r.unit.format(slices.Min(s)), r.unit.format(slices.Max(s)))
	}
	return text
}

// report prints the table and writes the chart, for the comparisons that ran.
func report(t *testing.T, groups ...[]*row) {
	rows := slices.Concat(groups...)
	if len(rows) == 0 {
		return
	}
	var table strings.Builder
	fmt.Fprintf(&table, "\n%s, %s, %d CPUs. Medians, with the least and the most.\n\n", *etcd, runtime.Version(), runtime.NumCPU())
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "WORK\tRUNS\tQUORATE\tAGAINST\t\tAT MOST\tTARGET")
	for _, r := range rows {
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%s\t%s\n", r.work, len(r.ours), r.summary(r.ours), r.rival, r.summary(r.theirs), r.verdict())
	}
	st.Check(t, w.Flush())

	path := *chartFile
	if !filepath.IsAbs(path) {
		path = filepath.Join(st.Root(t), path)
	}
	fmt.Printf("%s\nThe chart is %s\n\n", &table, path)
	st.Check(t, os.WriteFile(path, chart(rows), 0o644))
}
