package layout

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/quorate-etcd/quorate/internal/document"
)

// Root is the directory at which a host's file system is mounted. The zero
// value is this host.
type Root string

// Path turns a path on the host into one that can be opened from here. Symbolic
// links are followed as the host would follow them, so none leads out of r.
func (r Root) Path(hostPath string) string {
	if r == "" {
		return hostPath
	}
	if path, err := securejoin.SecureJoin(string(r), hostPath); err == nil {
		return path
	}
	// Whatever stopped the walk will stop the caller, with a better message.
	return filepath.Join(string(r), filepath.Clean("/"+hostPath))
}

// Has reports whether the host has a file or directory. One that this user may
// not look for counts, so that the error says "permission denied" and not
// "nothing found".
func (r Root) Has(hostPath string) bool {
	_, err := os.Stat(r.Path(hostPath))
	return err == nil || errors.Is(err, fs.ErrPermission)
}

// First returns the first of the paths that the host has, or "".
func (r Root) First(hostPaths ...string) string {
	for _, path := range hostPaths {
		if r.Has(path) {
			return path
		}
	}
	return ""
}

// Files lists what one of the host's directories holds, less its directories, in
// name order. A directory that does not exist holds nothing.
func (r Root) Files(dir string) ([]string, error) {
	entries, err := os.ReadDir(r.Path(dir))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// IsFile reports whether the path leads to a regular file. Reading anything else
// may never end.
func (r Root) IsFile(hostPath string) bool {
	info, err := os.Stat(r.Path(hostPath))
	return err == nil && info.Mode().IsRegular()
}

// isSpecial reports whether the path leads to something other than a regular file,
// such as /dev/null.
func (r Root) isSpecial(hostPath string) bool {
	info, err := os.Stat(r.Path(hostPath))
	return err == nil && !info.Mode().IsRegular()
}

// Read reads one of the host's text files.
func (r Root) Read(hostPath string) (document.File, error) {
	return document.Read(r.Path(hostPath), nil)
}
