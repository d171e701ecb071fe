//go:build bench

package fleet_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/bench/stats"
)

// A release is the way of one Machine past the hook.
type release struct {
	cluster
	// asked is when it was marked as waiting. A watch showed that at waiting, and the
	// hook's absence at released.
	asked, waiting, released time.Time
}

// shares splits the time of a release.
type shares struct {
	name  string
	total time.Duration
	// apiServer is the two writes, each until a watch shows it.
	apiServer time.Duration
	// checking is while the Cluster's worker ran: etcd's replies, and the controller's work on them.
	checking time.Duration
	// queued is the rest, in which the Machine waited for the controller to turn to it.
	queued time.Duration
}

// A logLine is one of the controller's, at level debug.
type logLine struct {
	Time, Began       time.Time
	Msg, ControlPlane string
}

func readLog(text string) map[string][]logLine {
	byCluster := map[string][]logLine{}
	for raw := range strings.Lines(text) {
		if line := (logLine{}); json.Unmarshal([]byte(raw), &line) == nil {
			name := strings.TrimPrefix(line.ControlPlane, "default/")
			byCluster[name] = append(byCluster[name], line)
		}
	}
	return byCluster
}

// split fails until the log has the end of the check that moved the hook.
func (r release) split(log []logLine) (shares, error) {
	var sent, ended time.Time
	for _, line := range log {
		if line.Msg == "moving a hook" && line.Time.Before(r.released) {
			sent = line.Time
		} else if line.Msg == "checked" {
			ended = line.Time
		}
	}
	if sent.IsZero() || ended.Before(sent) {
		return shares{}, fmt.Errorf("the log does not show the release of %s", r.name)
	}
	earlier := func(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
	seen := earlier(r.waiting, sent) // the controller's watch may be the quicker
	s := shares{name: r.name, total: r.released.Sub(r.asked), apiServer: seen.Sub(r.asked) + r.released.Sub(sent)}
	for _, line := range log {
		if line.Msg == "checked" {
			s.checking += max(0, earlier(line.Time, sent).Sub(seen)-max(0, line.Began.Sub(seen)))
		}
	}
	s.queued = s.total - s.apiServer - s.checking
	return s, nil
}

// reportShares returns the 99th percentile of the totals.
func reportShares(t *testing.T, what string, all []shares) time.Duration {
	ms := func(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
	row := func(name string, of func(shares) time.Duration) time.Duration {
		var times []time.Duration
		for _, s := range all {
			times = append(times, of(s))
		}
		at := func(q float64) time.Duration { return ms(stats.Quantile(times, q)) }
		t.Logf("  %-26s p50=%-7s p99=%-7s max=%s", name, at(.5), at(.99), at(1))
		return at(.99)
	}
	t.Logf("%s (n=%d):", what, len(all))
	p99 := row("from waiting to released", func(s shares) time.Duration { return s.total })
	row("in the API server", func(s shares) time.Duration { return s.apiServer })
	row("queued in the controller", func(s shares) time.Duration { return s.queued })
	row("checking and changing etcd", func(s shares) time.Duration { return s.checking })
	slowest := slices.SortedFunc(slices.Values(all), func(a, b shares) int { return cmp.Compare(b.total, a.total) })
	for _, s := range slowest[:min(4, len(all))] {
		t.Logf("  %s took %s: API server %s, queued %s, etcd %s", s.name, ms(s.total), ms(s.apiServer), ms(s.queued), ms(s.checking))
	}
	return p99
}
