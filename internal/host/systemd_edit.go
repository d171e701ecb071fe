package host

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// edit changes each setting where it is set. etcd ignores all else beside a
// configuration file, and does not start if a setting is both a flag and a variable.
func (u unit) edit(settings []membership.Setting) ([]edit, error) {
	if u.etcd.ConfigFile != "" {
		return editWith(layout.EditEtcdConfig, u.etcd.Root.Path(u.etcd.ConfigFile), settings)
	}
	if err := u.etcd.Settings.CheckJoinable(); err != nil {
		return nil, fmt.Errorf("%s cannot be edited: %w", u.service, err)
	}
	d := &draft{unit: u, edits: map[string]*edit{}}
	for _, s := range settings {
		var err error
		if _, isFlag := u.etcd.Flags[s.Flag]; isFlag {
			err = d.setFlag(s)
		} else {
			err = d.setVariable(s)
		}
		if err != nil {
			return nil, err
		}
	}
	var edits []edit
	for _, file := range slices.Sorted(maps.Keys(d.edits)) {
		edits = append(edits, *d.edits[file])
	}
	return edits, nil
}

// A draft is the edits so far to a unit's files, by their paths on the host.
type draft struct {
	unit
	edits map[string]*edit
}

// change passes the text of a file through f, on behalf of one setting.
func (d *draft) change(file string, s membership.Setting, f func(text string) (string, error)) error {
	// Any member that has started may be told that its cluster exists.
	if s.Flag != "initial-cluster-state" && d.isShared(file) {
		return fmt.Errorf("%s is set in %s, which is not for %s alone. Move that setting to a file of its own", s.Flag, file, d.service)
	}
	if d.edits[file] == nil {
		read, err := layout.ReadSettingsFile(d.etcd.Root.Path(file))
		if err != nil {
			return err
		}
		d.edits[file] = &edit{read, read.Text}
	}
	text, err := f(d.edits[file].text)
	if err != nil {
		return fmt.Errorf("%s cannot be edited: %w", file, err)
	}
	d.edits[file].text = text
	return nil
}

func (d *draft) isShared(file string) bool {
	return slices.Contains(d.shared, file) || strings.Contains(file, "@.service")
}

// setVariable sets s in the environment file that has it, or else in the last one. Either
// wins over a unit's Environment. Without such a file, it takes a drop-in.
func (d *draft) setVariable(s membership.Setting) error {
	file := d.etcd.Unit.Variables[s.Variable()].File
	if !slices.Contains(d.etcd.Unit.EnvironmentFiles, file) {
		if file = d.etcd.EnvFile; file == "" || d.isShared(file) || strings.HasPrefix(file, "/run/") {
			return d.change(d.dropIn(), s, func(text string) (string, error) { return withEnvironment(text, s), nil })
		}
	}
	return d.change(file, s, func(text string) (string, error) {
		edited, err := layout.Editor(layout.EditEnvironmentFile).Edit(text, []membership.Setting{s})
		if text == "" {
			edited = strings.TrimSpace(edited) + "\n"
		}
		return edited, err
	})
}

func withEnvironment(dropIn string, s membership.Setting) string {
	if dropIn == "" {
		dropIn = "[Service]\n"
	}
	lead := "Environment=" + s.Variable() + "="
	dropIn = regexp.MustCompile(`(?m)^`+lead+`.*\n?`).ReplaceAllString(dropIn, "")
	return strings.TrimSuffix(dropIn, "\n") + "\n" + lead + s.Value + "\n"
}

// setFlag changes a flag in ExecStart, or in a variable such as Debian's DAEMON_ARGS.
// A flag that takes its value from the setting's own variable keeps doing so.
func (d *draft) setFlag(s membership.Setting) error {
	flag := regexp.MustCompile(`(?m)^[ \t]*[#;].*|((?:^|[\s"'=])--?` + regexp.QuoteMeta(s.Flag) + `(?:=|(?:[ \t]|\\\r?\n)+)(?:\\?["'])?)([^\s"'\\]*)`)
	files := []string{d.etcd.Unit.CommandFile}
	for _, value := range d.etcd.Unit.Variables {
		if slices.ContainsFunc(flag.FindAllStringSubmatch(value.Text, -1), func(m []string) bool { return m[1] != "" }) {
			files = append(files, value.File)
		}
	}
	slices.Sort(files)
	found := false
	for _, file := range slices.Compact(files) {
		read, err := layout.ReadSettingsFile(d.etcd.Root.Path(file))
		if err != nil {
			return err
		}
		literal := false
		isLiteral := func(m []string) bool { return m[1] != "" && strings.Trim(m[2], "${}") != s.Variable() }
		for _, m := range flag.FindAllStringSubmatch(read.Text, -1) {
			if found, literal = found || m[1] != "", literal || isLiteral(m); m[1] != "" && !isLiteral(m) {
				err = d.setVariable(s)
			}
		}
		if err == nil && literal {
			err = d.change(file, s, func(text string) (string, error) {
				return flag.ReplaceAllStringFunc(text, func(match string) string {
					if m := flag.FindStringSubmatch(match); isLiteral(m) {
						return m[1] + s.Value
					}
					return match
				}), nil
			})
		}
		if err != nil {
			return err
		}
	}
	if !found {
		return fmt.Errorf("%s gives etcd --%s in a way that quorate cannot edit. Write it as --%[2]s=VALUE in %s", d.service, s.Flag, d.etcd.Unit.CommandFile)
	}
	return nil
}
