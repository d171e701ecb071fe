//go:build e2e || bench

package rig

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
)

// processesIn lists the processes whose names start with program, and that are
// [within] a namespace.
func processesIn(namespace, program string) (pids []int) {
	// /proc is that of the tests' PID namespace: it lists only what they started.
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		if name, _ := process.Comm(); strings.HasPrefix(name, program) && within(namespace, process.PID) {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

// within reports whether a process is in a namespace, such as "net:[4026532001]", or
// descends from one that is, as those of a Pod with a network of its own do.
func within(namespace string, pid int) bool {
	kind, _, _ := strings.Cut(namespace, ":")
	own, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
	if err != nil || own == namespace {
		return err == nil
	}
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	return err == nil && within(namespace, stat.PPID)
}

func signalIn(namespace, program string, signal syscall.Signal) (count int) {
	for _, pid := range processesIn(namespace, program) {
		if syscall.Kill(pid, signal) == nil {
			count++
		}
	}
	return count
}

// Started returns when the newest of what [Host.Signal] would signal began, in
// ticks of a clock that all hosts share. It is zero if there is no such process.
func (h *Host) Started(t testing.TB, program string) (ticks uint64) {
	t.Helper()
	for _, pid := range processesIn(h.running(t).namespace, program) {
		// An error means that it has ended meanwhile.
		if process, err := procfs.NewProc(pid); err == nil {
			stat, _ := process.Stat()
			ticks = max(ticks, stat.Starttime)
		}
	}
	return ticks
}
