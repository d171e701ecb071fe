//go:build e2e || bench

package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// cgroupPrefix and the owner's process ID name the cgroups that hosts and kubelets
// run in. They are the one thing that does not end with the tests' namespaces.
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

// janitorVariable makes the test binary a janitor for the process with that ID.
const janitorVariable = "QUORATE_RIG_JANITOR"

// startJanitor starts a process that removes this run's cgroups when dismissed,
// or else when this process has been killed.
func startJanitor(self string) (dismiss func(), err error) {
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), janitorVariable+"="+strconv.Itoa(os.Getpid()))
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() {
		_ = lifeline.Close()
		_ = cmd.Wait() // It prints its own errors.
	}, cmd.Start()
}

// removeCgroups removes the cgroups of one run, and of any other that has ended.
func removeCgroups(run int) {
	parents, err := ownCgroups()
	for _, parent := range parents {
		dirs, _ := filepath.Glob(filepath.Join(parent, cgroupPrefix+"*"))
		for _, dir := range dirs {
			owner, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(dir), cgroupPrefix))
			if owner == run || errors.Is(syscall.Kill(owner, 0), syscall.ESRCH) {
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
