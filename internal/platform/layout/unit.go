package layout

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
)

// systemdDirs are where units are, by falling precedence.
func systemdDirs() []string {
	return []string{"/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"}
}

// Unit is how systemd starts a service, with its drop-ins applied.
type Unit struct {
	// Name lacks ".service".
	Name string
	// Command is ExecStart, with its variables expanded.
	Command []string
	// CommandFile is the file that sets it.
	CommandFile      string
	User, WorkingDir string
	Variables        map[string]string
	// EnvironmentFiles need not exist. The last wins, also over Environment.
	EnvironmentFiles []string
}

// glob lists the host's paths in dir that match a pattern.
func (r Root) glob(dir, pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(r.Path(dir)), pattern) // a bad pattern matches nothing
	for i := range matches {
		matches[i] = path.Join(dir, matches[i])
	}
	return matches
}

// Units names the services that match a pattern, and the enabled instances of
// templates that do. It leaves out aliases.
func (r Root) Units(pattern string) []string {
	names := map[string]bool{}
	for _, dir := range systemdDirs() {
		for _, file := range slices.Concat(r.glob(dir, pattern+".service"), r.glob(dir, "*.wants/"+pattern+".service")) {
			name := strings.TrimSuffix(path.Base(file), ".service")
			target, err := os.Readlink(r.Path(path.Dir(file)) + "/" + path.Base(file))
			alias := err == nil && path.Base(target) != path.Base(file) && !strings.Contains(name, "@")
			if !alias && !strings.HasSuffix(name, "@") {
				names[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// unitFiles returns a service's own file and then its drop-ins, or nothing.
func (r Root) unitFiles(name string) []string {
	names := []string{name + ".service"}
	if template, _, ok := strings.Cut(name, "@"); ok {
		names = append(names, template+"@.service")
	}
	var own string
	dropIns := map[string]string{}
	for _, name := range names {
		for _, dir := range systemdDirs() {
			own = cmp.Or(own, r.First(path.Join(dir, name)))
			for _, file := range r.glob(path.Join(dir, name+".d"), "*.conf") {
				dropIns[path.Base(file)] = cmp.Or(dropIns[path.Base(file)], file)
			}
		}
	}
	if own == "" {
		return nil
	}
	files := []string{own}
	for _, base := range slices.Sorted(maps.Keys(dropIns)) {
		files = append(files, dropIns[base])
	}
	return files
}

// ReadUnit reads a service. One that the host lacks has no Command.
func (r Root) ReadUnit(name string) (Unit, error) {
	u := Unit{Name: name, Variables: map[string]string{}}
	prefix, instance, _ := strings.Cut(name, "@")
	host := r.hostname()
	short, _, _ := strings.Cut(host, ".")
	specifiers := strings.NewReplacer("\\\n", " ", "%%", "%", "%N", name, "%n", name+".service",
		"%p", prefix, "%i", instance, "%I", instance, "%H", host, "%l", short, "%S", "/var/lib", "%E", "/etc")
	// systemd skips a comment even in the middle of a continued line.
	comments := regexp.MustCompile(`(?m)^[ \t]*[#;].*\n?`)
	for _, unitFile := range r.unitFiles(name) {
		file, err := r.Read(unitFile)
		if err != nil {
			return u, err
		}
		options, err := unit.DeserializeOptions(bytes.NewReader(comments.ReplaceAll(file.Data, nil)))
		if err != nil {
			return u, file.Errorf(nil, "not a systemd unit: %w", err)
		}
		for _, option := range options {
			if option.Section == "Service" {
				u.set(unitFile, option.Name, strings.TrimSpace(specifiers.Replace(option.Value)))
			}
		}
	}
	for _, envFile := range u.EnvironmentFiles {
		file, err := r.Read(envFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return u, err
		}
		maps.Insert(u.Variables, Variables(file))
	}
	u.expandCommand()
	return u, nil
}

// set applies one option. An empty value clears a list.
func (u *Unit) set(file, option, value string) {
	switch option {
	case "ExecStart":
		u.Command, u.CommandFile = Words(strings.TrimLeft(value, "-@:+!")), file
	case "User":
		u.User = value
	case "WorkingDirectory":
		u.WorkingDir = strings.TrimPrefix(value, "-")
	case "EnvironmentFile":
		if u.EnvironmentFiles = append(u.EnvironmentFiles, strings.TrimPrefix(value, "-")); value == "" {
			u.EnvironmentFiles = nil
		}
	case "Environment":
		if value == "" {
			clear(u.Variables)
		}
		for _, word := range Words(value) {
			name, text, _ := strings.Cut(word, "=")
			u.Variables[name] = text
		}
	}
}

// expandCommand splits a $NAME that stands alone, as systemd does, and looks
// into the script of a shell's -c.
func (u *Unit) expandCommand() {
	var words []string
	for i, word := range u.Command {
		expanded := os.Expand(word, func(name string) string { return u.Variables[name] })
		if strings.HasPrefix(word, "$") && !strings.HasPrefix(word, "${") || i > 0 && u.Command[i-1] == "-c" {
			words = append(words, Words(expanded)...)
		} else {
			words = append(words, expanded)
		}
	}
	u.Command = words
}

func (r Root) hostname() string {
	if r == "" {
		name, _ := os.Hostname() // without one, %H is empty
		return name
	}
	file, _ := r.Read("/etc/hostname")
	return strings.TrimSpace(string(file.Data))
}
