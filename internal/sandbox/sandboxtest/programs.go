package sandboxtest

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// startDir is taken before any test can change directory.
var startDir, _ = os.Getwd()

// Root returns the directory of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	root, err := findRoot()
	Check(t, err)
	return root
}

func findRoot() (string, error) {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("tests must run inside the checkout")
}

// Tools returns the directory that hack/install-tools fills.
func Tools(t testing.TB) string {
	t.Helper()
	return cmp.Or(os.Getenv("QUORATE_TOOLS"), filepath.Join(Root(t), ".tools"))
}

// Tool returns the path of a program that hack/install-tools provides, and ends
// the test if it is missing.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Tools(t), "bin", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is not installed; see hack/install-tools: %v", name, err)
	}
	return path
}

// Build builds a static helper program of the checkout, such as "./bench/floor",
// and returns its path.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), filepath.Base(pkg))
	cmd := goBuild(Root(t), path, "-tags=e2e,bench", pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	Spawn(t, cmd).Wait().Want(t, 0)
	return path
}

func goBuild(root, out string, args ...string) *exec.Cmd {
	return exec.Command("go", append([]string{"-C", root, "build", "-ldflags=-s", "-o", out}, args...)...)
}

// Quorate returns the path of the binary under test: QUORATE_TEST_BINARY if that
// is set, else a build of this checkout.
func Quorate(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("QUORATE_TEST_BINARY"); path != "" {
		return path
	}
	path, err := buildOnce()
	Check(t, err)
	return path
}

var buildOnce = sync.OnceValues(buildQuorate)

// buildQuorate keeps one binary for each checkout, so that go build need not link
// it again for every package's tests.
func buildQuorate() (string, error) {
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	// go test caches a result until a directory that the test has read changes.
	for _, sources := range []string{"cmd", "internal"} {
		err := filepath.WalkDir(filepath.Join(root, sources), func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil {
			return "", err
		}
	}
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("quorate-test-%d-%.6x", os.Getuid(), sha256.Sum256([]byte(root))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("locking %s: %w", dir, err)
	}
	path := filepath.Join(dir, "quorate")
	if out, err := goBuild(root, path, "./cmd/quorate").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building quorate: %w\n%s", err, out)
	}
	return path, nil
}
