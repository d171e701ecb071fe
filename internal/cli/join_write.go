package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/render"
)

// checkWrite makes sure, before a learner is added, that its settings can be written.
func (j *joining) checkWrite() error {
	file, err := layout.ReadSettingsFile(j.write)
	if err != nil {
		return err
	}
	if err := unix.Access(filepath.Dir(file.Path), unix.W_OK); err != nil {
		return fmt.Errorf("%s: %w", filepath.Dir(file.Path), err)
	}
	const unknown = "not-known-yet"
	trial := membership.Settings{Name: unknown, InitialCluster: unknown, InitialAdvertisePeerURLs: unknown, AdvertiseClientURLs: unknown}
	_, err = withSettings(file, j.format, j.withDataDir(trial.List()))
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
	file, err := layout.ReadSettingsFile(j.write)
	if err != nil {
		return err
	}
	text, err := withSettings(file, j.format, settings)
	if err != nil {
		return err
	}
	kept, err := file.Replace(text, "join")
	if kept != "" {
		j.note(render.Plain, "The old file is kept in "+kept+".")
	}
	if err != nil {
		return err
	}
	j.log.Text(0, render.Plain, "The settings are in "+j.write+".")
	return nil
}

// withSettings returns the file's text with the settings in it.
func withSettings(f layout.SettingsFile, format render.SettingsFormat, settings []membership.Setting) (string, error) {
	if f.Text == "" {
		return format.Format(settings), nil
	}
	text, err := map[render.SettingsFormat]layout.Editor{
		render.EnvFile: layout.EditEnvironmentFile, render.FlagList: layout.EditFlags, render.ConfigFile: layout.EditEtcdConfig,
	}[format].Edit(f.Text, settings)
	if errors.Is(err, layout.ErrOtherFormat) {
		return "", fmt.Errorf("%s was not changed: %w than --format %s. Pass the file's own --format (%s), or choose another file", f.Path, err, format, format.Type())
	}
	if err != nil {
		return "", fmt.Errorf("%s was not changed: %w", f.Path, err)
	}
	return text, nil
}
