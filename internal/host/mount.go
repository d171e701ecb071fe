package host

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// checkMounted refuses a directory that may look empty, or old, only because its disk is
// not mounted. That disk may have the newest data, and would hide a new member's when it returns.
func (e *instance) checkMounted(facts membership.Host) error {
	if facts.Data == membership.DataOfMember && !facts.Stopped {
		return nil
	}
	for _, dir := range []string{e.dataDir, e.walDir} {
		if dir == "" {
			continue
		}
		if target, err := os.Readlink(dir); err == nil && nearestDir(dir) != dir {
			return fmt.Errorf("%s is a link to %s, which is missing. Mount its disk, or create that directory", dir, target)
		}
		point, err := e.missingMount(dir)
		if err != nil {
			return err
		} else if point != "" {
			return fmt.Errorf("%s may not show its real data: /etc/fstab lists a disk at %s that is not mounted. Mount it. If it is lost, mount a new one or remove that line", dir, point)
		}
	}
	return nil
}

// missingMount returns a place above dir where /etc/fstab wants a disk and there is none.
func (e *instance) missingMount(dir string) (string, error) {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	fstab, _ := os.ReadFile(e.root.Path("/etc/fstab")) // without one, nothing is wanted
	for line := range strings.Lines(string(fstab)) {
		fields := strings.Fields(line)
		if len(fields) < 3 || fields[0][0] == '#' || !path.IsAbs(fields[1]) {
			continue
		}
		point := path.Clean(fields[1])
		if point == "/" || !within(dir, e.root.Path(point)) {
			continue
		}
		proc, err := procfs.NewFS(e.root.Path("/proc"))
		if err != nil {
			return "", err
		}
		mounts, err := proc.GetMounts()
		if err != nil || !slices.ContainsFunc(mounts, func(m *procfs.MountInfo) bool { return m.MountPoint == point }) {
			return point, err
		}
	}
	return "", nil
}
