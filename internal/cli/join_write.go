package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/render"
)

// settingsFile is the file that join --write names.
type settingsFile struct {
	// path has its symbolic links resolved, so that they outlive an edit.
	path string
	// info is nil if the file does not exist yet.
	info fs.FileInfo
	text string
}

// checkWrite makes sure, before a learner is added, that its settings can be written.
func (j *joining) checkWrite() error {
	file, err := readSettingsFile(j.write)
	if err != nil {
		return err
	}
	if err := unix.Access(filepath.Dir(file.path), unix.W_OK); err != nil {
		return fmt.Errorf("%s: %w", filepath.Dir(file.path), err)
	}
	const unknown = "not-known-yet"
	trial := membership.Settings{Name: unknown, InitialCluster: unknown, InitialAdvertisePeerURLs: unknown, AdvertiseClientURLs: unknown}
	_, err = file.with(j.format, j.withDataDir(trial.List()))
	return err
}

func (j *joining) withDataDir(settings []membership.Setting) []membership.Setting {
	if j.dataDir == "" {
		return settings
	}
	return append(settings, membership.Setting{Flag: "data-dir", Value: j.dataDir})
}

// writeSettings edits the file and keeps a dated copy, unless nothing changes.
func (j *joining) writeSettings(settings []membership.Setting) error {
	file, err := readSettingsFile(j.write)
	if err != nil {
		return err
	}
	text, err := file.with(j.format, settings)
	if err != nil {
		return err
	}
	if text != file.text {
		if file.text != "" {
			kept := file.path + ".before-join-" + time.Now().UTC().Format("20060102T150405.000Z")
			if err := file.writeAs(kept, file.text); err != nil {
				return err
			}
			j.note(render.Plain, "The old file is kept in "+kept+".")
		}
		if err := file.writeAs(file.path, text); err != nil {
			return err
		}
	}
	j.log.Text(0, render.Plain, "The settings are in "+j.write+".")
	return nil
}

func readSettingsFile(path string) (f settingsFile, err error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return settingsFile{path: path}, nil
	}
	if f.info, err = os.Stat(path); err != nil {
		return f, err
	}
	if !f.info.Mode().IsRegular() || f.info.Size() > document.MaxSize {
		return f, fmt.Errorf("%s is not a settings file", path)
	}
	if f.path, err = filepath.EvalSymlinks(path); err != nil {
		return f, err
	}
	// Not document.Read, which would tidy the lines that must stay as they are.
	data, err := os.ReadFile(f.path)
	f.text = string(data)
	return f, err
}

// with returns the file's text with the settings in it.
func (f settingsFile) with(format render.SettingsFormat, settings []membership.Setting) (string, error) {
	if f.text == "" {
		return format.Format(settings), nil
	}
	text, err := map[render.SettingsFormat]layout.Editor{
		render.EnvFile: layout.EditEnvironmentFile, render.FlagList: layout.EditFlags, render.ConfigFile: layout.EditEtcdConfig,
	}[format].Edit(f.text, settings)
	if errors.Is(err, layout.ErrOtherFormat) {
		return "", fmt.Errorf("%s was not changed: %w than --format %s. Pass the file's own --format (%s), or choose another file", f.path, err, format, format.Type())
	}
	if err != nil {
		return "", fmt.Errorf("%s was not changed: %w", f.path, err)
	}
	return text, nil
}

// writeAs writes a file with f's mode and owner. It appears whole or not at all,
// since a unit may start as soon as it does.
func (f settingsFile) writeAs(path, text string) error {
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
			return fmt.Errorf("keeping the owner of %s: %w", f.path, err)
		}
	}
	if _, err := pending.WriteString(text); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
