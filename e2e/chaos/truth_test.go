//go:build e2e

package chaos

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// An era begins when the first member takes up a set of voters or becomes leader.
type era struct {
	began time.Time
	// machines are the voters, or the leader alone.
	machines []string
	// ids are the voters' own, as they were logged.
	ids string
}

// eras are in order of time.
type eras []era

// since returns the era that was in force at a time, and those after it.
func (all eras) since(at time.Time) eras {
	for len(all) > 1 && !all[1].began.After(at) {
		all = all[1:]
	}
	return all
}

func (all eras) last() []string { return all[len(all)-1].machines }

// truth is what a cluster's own processes logged. Unlike anything that can be
// asked of them, it is there without quorum, and says when each change was made.
type truth struct{ voters, leaders eras }

var votersLogged = regexp.MustCompile(`switched to configuration voters=\(([\da-f ]*)\)`)

func readTruth(t *testing.T, c *sandbox.Cluster, founders []string) truth {
	t.Helper()
	machineOf := map[string]string{}
	for _, m := range c.Seats() {
		// etcd 3.7 logs IDs in hexadecimal here, and earlier releases in decimal.
		for _, id := range m.IDs() {
			machineOf[strconv.FormatUint(uint64(id), 10)], machineOf[strconv.FormatUint(uint64(id), 16)] = m.Machine.Name, m.Machine.Name
		}
	}
	var all truth
	for _, m := range c.Seats() {
		founding := false
		for _, entry := range readLog(t, m) {
			if strings.Contains(entry.Msg, "became leader at term") {
				all.leaders = append(all.leaders, era{began: entry.TS, machines: []string{m.Machine.Name}})
			}
			match := votersLogged.FindStringSubmatch(entry.Msg)
			if match == nil {
				continue
			}
			var voters []string
			for id := range strings.FieldsSeq(match[1]) {
				if machineOf[id] == "" {
					t.Fatalf("%s logged a voter that is on no machine: %s", m, entry.Msg)
				}
				voters = append(voters, machineOf[id])
			}
			slices.Sort(voters)
			// A member that starts goes from no voters to the founders, one at a time.
			founding = len(voters) == 0 || founding && len(voters) < len(founders) && len(without(voters, founders...)) == 0
			if !founding {
				all.voters = append(all.voters, era{entry.TS, voters, match[1]})
			}
		}
	}
	if len(all.voters) == 0 || len(all.leaders) == 0 {
		t.Fatalf("the logs of %s name no voters or no leader", c.Name)
	}
	byTime := func(a, b era) int { return a.began.Compare(b.began) }
	slices.SortStableFunc(all.voters, byTime)
	slices.SortStableFunc(all.leaders, byTime)

	// Every member logs every change. No set of voters comes twice, since an ID
	// that has left never returns.
	var firsts eras
	for _, e := range all.voters {
		if !slices.ContainsFunc(firsts, func(first era) bool { return first.ids == e.ids }) {
			firsts = append(firsts, e)
		}
	}
	all.voters = firsts
	return all
}

type logEntry struct {
	TS  time.Time
	Msg string
}

func readLog(t *testing.T, m *sandbox.Member) []logEntry {
	t.Helper()
	log, err := os.ReadFile(m.LogFile)
	if !errors.Is(err, fs.ErrNotExist) {
		sandboxtest.Check(t, err)
	}
	var entries []logEntry
	for line := range bytes.Lines(log) {
		var entry logEntry
		if json.Unmarshal(line, &entry) == nil { // A panic is plain text.
			entries = append(entries, entry)
		}
	}
	return entries
}
