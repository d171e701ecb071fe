package host

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// occasion is in the names of the dated copies, and of data that was moved aside.
const occasion = "quorate"

// An edit is a settings file and the text that it is to have.
type edit struct {
	file layout.SettingsFile
	text string
}

// plainValue matches names, URLs and paths, which mean the same in every kind of file.
var plainValue = regexp.MustCompile(`^[\pL\pM\pN._:/=,@+\[\]-]+$`)

func (e *instance) edits(changes []membership.Setting) ([]edit, error) {
	for _, s := range changes {
		if !plainValue.MatchString(s.Value) {
			return nil, fmt.Errorf("%s would be %q, which has characters that quorate does not write to a settings file", s.Flag, s.Value)
		}
	}
	return e.supervisor.edit(changes)
}

// set changes settings where etcd reads them.
func (e *instance) set(changes []membership.Setting) error {
	edits, err := e.edits(changes)
	if err != nil {
		return err
	}
	for _, edit := range edits {
		if err := os.MkdirAll(filepath.Dir(edit.file.Path), 0o755); err != nil {
			return err
		}
		if _, err := edit.file.Replace(edit.text, occasion); err != nil {
			return err
		}
		if err := syncDir(filepath.Dir(edit.file.Path)); err != nil {
			return err
		}
	}
	return nil
}

// editWith is the edit of a file that holds all of the settings.
func editWith(editor layout.Editor, path string, settings []membership.Setting) ([]edit, error) {
	file, err := layout.ReadSettingsFile(path)
	if err != nil {
		return nil, err
	}
	text, err := editor.Edit(file.Text, settings)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be edited: %w", path, err)
	}
	return []edit{{file, text}}, nil
}
