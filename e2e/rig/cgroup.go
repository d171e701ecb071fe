//go:build e2e || bench

package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// cgroupPrefix and the owner's process ID name the cgroups that kubelets run in.
// They are the one thing that does not end with the tests' namespaces.
const cgroupPrefix = "quorate-rig-"

// ownCgroups returns this process's directory in each mounted hierarchy.
func ownCgroups() ([]string, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	mounts, err := os.ReadFile("/proc/mounts")
	if err != nil {
		return nil, err
	}
	var dirs []string
	for membership := range strings.Lines(string(memberships)) {
		parts := strings.SplitN(strings.TrimSpace(membership), ":", 3)
		controller, _, _ := strings.Cut(parts[1], ",")
		for mount := range strings.Lines(string(mounts)) {
			fields := strings.Fields(mount)
			point, kind, options := fields[1], fields[2], strings.Split(fields[3], ",")
			if kind == "cgroup2" && controller == "" || kind == "cgroup" && slices.Contains(options, controller) {
				dirs = append(dirs, filepath.Join(point, parts[2]))
			}
		}
	}
	return dirs, nil
}

// removeCgroups removes this run's cgroups, and those of runs that were killed.
func removeCgroups() {
	parents, err := ownCgroups()
	for _, parent := range parents {
		dirs, _ := filepath.Glob(filepath.Join(parent, cgroupPrefix+"*"))
		for _, dir := range dirs {
			owner, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(dir), cgroupPrefix))
			if owner == os.Getpid() || errors.Is(syscall.Kill(owner, 0), syscall.ESRCH) {
				err = errors.Join(err, removeCgroup(dir))
			}
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig: removing cgroups:", err)
	}
}

func removeCgroup(dir string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			if err := removeCgroup(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	for tries := 100; ; tries-- {
		err := os.Remove(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if !errors.Is(err, syscall.EBUSY) || tries == 0 {
			return err
		}
		time.Sleep(50 * time.Millisecond) // Its processes are still dying.
	}
}
