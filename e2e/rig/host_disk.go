//go:build e2e || bench

package rig

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// Disk says what holds a host's /var/lib/etcd.
type Disk int

const (
	// RootDisk makes it a directory of the root filesystem, which is in memory.
	RootDisk Disk = iota
	// MemoryDisk makes it a mount point, of a filesystem in memory.
	MemoryDisk
	// RealDisk makes it a mount point, of 32 GiB of ext4 in a sparse, unlinked
	// file in the temporary directory. It is for benchmarks.
	RealDisk
)

const etcdHome = "/var/lib/etcd"

//go:embed host_image.sh
var imageScript string

var image struct {
	sync.Mutex
	layers string
}

// imageLayers returns the read-only layers of every host's root filesystem: this
// machine's root, under what the image script made of it.
func imageLayers(t testing.TB) string {
	t.Helper()
	image.Lock()
	defer image.Unlock()
	if image.layers != "" {
		return image.layers
	}
	if _, err := os.Stat(filepath.Join(sandboxtest.Tools(t), "hosts", ".installed")); err != nil {
		t.Fatalf("the hosts' packages are missing; see hack/install-tools: %v", err)
	}
	dir, err := os.MkdirTemp(scratch, "image")
	sandboxtest.Check(t, err)
	upper := filepath.Join(dir, "upper")
	for _, hidden := range []string{"home", "mnt", "opt", "root", "srv", "tmp", "usr/local/bin", "var/log", "var/tmp"} {
		sandboxtest.Check(t, os.MkdirAll(filepath.Join(upper, hidden), 0o755))
		sandboxtest.Check(t, unix.Setxattr(filepath.Join(upper, hidden), "trusted.overlay.opaque", []byte("y"), 0))
	}
	Configure(t, fmt.Sprintf(`cd %q
		mkdir work root upper/opt/tools
		chmod 1777 upper/tmp upper/var/tmp
		install %q upper/usr/local/bin/quorate
		mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work image root`, dir, sandboxtest.Quorate(t)))
	sandboxtest.Spawn(t, bootCommand(t, dir, "sh", "-ec", imageScript)).Wait().Want(t, 0)
	sandboxtest.Check(t, unix.Unmount(filepath.Join(dir, "root"), unix.MNT_DETACH))
	image.layers = upper + ":/"
	return image.layers
}

// mountDisks mounts the host's filesystems in the tests' namespace, where they
// stay while the host is off.
func (h *Host) mountDisks(t testing.TB) {
	t.Helper()
	data := map[Disk]string{
		MemoryDisk: "mount -t tmpfs data root" + etcdHome,
		RealDisk: `file=$(mktemp)
			exec 3<>"$file"
			rm "$file"
			truncate --size 32G /dev/fd/3
			mkfs.ext4 -q -E nodiscard,lazy_journal_init /dev/fd/3
			mount --no-canonicalize -o loop,noinit_itable /dev/fd/3 root` + etcdHome,
	}
	// containerd cannot put an overlay on an overlay, so it gets a filesystem too.
	Configure(t, fmt.Sprintf(`mkdir %[1]q
		mount -t tmpfs -o mode=755 disk %[1]q
		cd %[1]q
		mkdir upper work root
		mount -t overlay -o lowerdir=%[2]s,upperdir=upper,workdir=work root root
		mkdir root%[3]s root/var/lib/containerd root/var/lib/kubelet
		for dir in tmp var/lib/containerd var/lib/kubelet; do mount -t tmpfs tmpfs root/$dir; done
		%[4]s
		chmod 700 root%[3]s`, h.dir, imageLayers(t), etcdHome, data[h.fleet.opts.Disk]))
}

// LimitDisk shrinks the filesystem that holds path until so many bytes are free.
// That is /tmp, a [MemoryDisk], or else the root filesystem. The room comes back
// when the test ends, or calls restore.
func (h *Host) LimitDisk(t testing.TB, path string, free int64) (restore func()) {
	t.Helper()
	point := h.dir
	if strings.HasPrefix(path+"/", "/tmp/") {
		point = h.Path("/tmp")
	} else if strings.HasPrefix(path+"/", etcdHome+"/") && h.fleet.opts.Disk != RootDisk {
		point = h.Path(etcdHome)
	}
	resize := func(size int64) error { return unix.Mount("", point, "", unix.MS_REMOUNT, fmt.Sprint("size=", size)) }
	var before unix.Statfs_t
	sandboxtest.Eventually(t, "the disk to shrink", func() error {
		sandboxtest.Check(t, unix.Statfs(point, &before))
		// A size of zero would mean no limit.
		return resize(max(int64(before.Blocks-before.Bfree)*before.Bsize+free, 1))
	})
	if before.Blocks == before.Bfree && free == 0 {
		h.WriteFile(t, filepath.Join(strings.TrimPrefix(point, h.Path("/")), ".ballast"), "full")
	}
	restore = sync.OnceFunc(func() { sandboxtest.Check(t, resize(int64(before.Blocks)*before.Bsize)) })
	t.Cleanup(restore)
	return restore
}

// Path returns where the test finds one of the host's files, even while the host
// is off. An absolute symbolic link there leads to this machine, so do not write
// through it.
func (h *Host) Path(path string) string { return filepath.Join(h.dir, "root", path) }

// Exists reports whether the host has such a file or directory.
func (h *Host) Exists(t testing.TB, path string) bool {
	t.Helper()
	_, err := os.Lstat(h.Path(path))
	if !errors.Is(err, fs.ErrNotExist) {
		sandboxtest.Check(t, err)
	}
	return err == nil
}

// Glob returns the host's paths that match a pattern.
func (h *Host) Glob(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(h.Path(pattern))
	sandboxtest.Check(t, err)
	for i, path := range paths {
		paths[i] = strings.TrimPrefix(path, h.Path("/"))
	}
	return paths
}

// ReadFile returns the text of one of the host's files.
func (h *Host) ReadFile(t testing.TB, path string) string {
	t.Helper()
	return sandboxtest.ReadFile(t, h.Path(path))
}

// WriteFile writes one of the host's files, and the directories above it. A new
// file is root's, and anybody can read it, or run it if it starts with "#!".
func (h *Host) WriteFile(t testing.TB, path, text string) {
	t.Helper()
	root, err := os.OpenRoot(h.Path("/"))
	sandboxtest.Check(t, err)
	defer root.Close()
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	sandboxtest.Check(t, root.MkdirAll(filepath.Dir("."+path), 0o755))
	sandboxtest.Check(t, root.WriteFile("."+path, []byte(text), mode))
}

// EditFile replaces text, which must be there, in one of the host's files.
func (h *Host) EditFile(t testing.TB, path, old, replacement string) {
	t.Helper()
	h.WriteFile(t, path, sandboxtest.Edited(t, h.Path(path), old, replacement))
}

// chroot runs a script on the disk of a host that need not be on.
func (h *Host) chroot(t testing.TB, script string) sandboxtest.Result {
	t.Helper()
	return sandboxtest.Spawn(t, command(hostEnv(), "unshare", "--mount", "--pid", "--fork", "--mount-proc=/proc",
		"--root", h.Path("/"), "sh", "-ec", script)).Wait()
}
