package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/quorate-etcd/quorate/internal/document"
)

// SettingsFile is a file that is about to be edited (rule 17).
type SettingsFile struct {
	// Path has its symbolic links resolved, so that they outlive an edit.
	Path string
	Text string
	// info is nil if the file does not exist yet.
	info fs.FileInfo
}

// ReadSettingsFile reads a file, which need not exist.
func ReadSettingsFile(path string) (f SettingsFile, err error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return SettingsFile{Path: path}, nil
	}
	if f.info, err = os.Stat(path); err != nil {
		return f, err
	}
	if !f.info.Mode().IsRegular() || f.info.Size() > document.MaxSize {
		return f, fmt.Errorf("%s is not a settings file", path)
	}
	if f.Path, err = filepath.EvalSymlinks(path); err != nil {
		return f, err
	}
	// Not document.Read, which would tidy the lines that must stay as they are.
	data, err := os.ReadFile(f.Path)
	f.Text = string(data)
	return f, err
}

// Dated returns path with the occasion and the time after it.
func Dated(path, occasion string) string {
	return path + ".before-" + occasion + "-" + time.Now().UTC().Format("20060102T150405.000Z")
}

// Replace gives the file another text, and returns the dated copy of the old one, if
// there was any to keep.
func (f SettingsFile) Replace(text, occasion string) (kept string, err error) {
	if text == f.Text {
		return "", nil
	}
	if f.Text != "" {
		kept = Dated(f.Path, occasion)
		if err := f.writeAs(kept, f.Text); err != nil {
			return "", err
		}
	}
	return kept, f.writeAs(f.Path, text)
}

// writeAs writes a file with f's mode and owner. It appears whole or not at all,
// since a unit may start as soon as it does.
func (f SettingsFile) writeAs(path, text string) error {
	if f.info == nil {
		return renameio.WriteFile(path, []byte(text), 0o644)
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(f.info.Mode().Perm()))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // there is nothing left to remove after a success
	if owner, ok := f.info.Sys().(*syscall.Stat_t); ok {
		if err := pending.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return fmt.Errorf("keeping the owner of %s: %w", f.Path, err)
		}
	}
	if _, err := pending.WriteString(text); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
