//go:build e2e || bench

package rig

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
)

// processesIn lists the processes of a namespace, such as "net:[4026532001]", whose
// names start with program.
func processesIn(namespace, program string) (pids []int) {
	kind, _, _ := strings.Cut(namespace, ":")
	// /proc is that of the tests' PID namespace: it lists only what they started.
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		own, err := os.Readlink(dir + "/ns/" + kind)
		if err != nil || own != namespace {
			continue
		}
		name, _ := os.ReadFile(dir + "/comm")
		if pid, _ := strconv.Atoi(filepath.Base(dir)); strings.HasPrefix(string(name), program) {
			pids = append(pids, pid)
		}
	}
	return pids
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
