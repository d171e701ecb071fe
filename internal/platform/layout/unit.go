package layout

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
	"github.com/google/shlex"
)

// LocalUnitDir holds the units that an administrator or an installer wrote.
const LocalUnitDir = "/etc/systemd/system"

// unitDirs are where systemd looks for units. A file hides those of its name in
// the directories after it.
var unitDirs = []string{LocalUnitDir, "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"}

// Unit is how systemd starts a service, with its drop-ins applied.
type Unit struct {
	// Name lacks ".service".
	Name string
	// File is empty if the host has no such unit.
	File string
	// Masked is set if a link to /dev/null hides File.
	Masked bool
	// Command is ExecStart, with its variables expanded. CommandFile sets it.
	Command          []string
	CommandFile      string
	User, WorkingDir string
	Variables        map[string]Value
	// EnvironmentFiles need not exist. The last wins, also over Environment.
	EnvironmentFiles []string
}

// Value is the value of a variable or an option, and the file that sets it.
type Value struct{ Text, File string }

// Units names the services that match a pattern, and the enabled instances of
// templates that do. It leaves out aliases.
func (r Root) Units(pattern string) []string {
	names := map[string]bool{}
	for _, dir := range unitDirs {
		for _, glob := range []string{pattern, "*.wants/" + pattern} {
			files, _ := fs.Glob(os.DirFS(r.Path(dir)), glob+".service") // a bad pattern matches nothing
			for _, file := range files {
				name := strings.TrimSuffix(path.Base(file), ".service")
				target, err := os.Readlink(r.Path(path.Join(dir, path.Dir(file))) + "/" + path.Base(file))
				alias := err == nil && path.Base(target) != path.Base(file) && !strings.Contains(name, "@")
				if !alias && !strings.HasSuffix(name, "@") {
					names[name] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Enabled reports whether the service starts at boot.
func (u *Unit) Enabled(r Root) bool {
	return r.Has(LocalUnitDir + "/multi-user.target.wants/" + u.Name + ".service")
}

// ReadUnit reads a service. With an error, it still returns what it could read.
func (r Root) ReadUnit(name string) (Unit, error) {
	u := Unit{Name: name, Variables: map[string]Value{}}
	dropIns, err := u.locate(r)
	if u.File == "" {
		return u, err
	}
	for _, file := range append([]string{u.File}, dropIns...) {
		err = errors.Join(err, u.apply(r, file))
	}
	u.EnvironmentFiles = r.expandWildcards(u.EnvironmentFiles)
	err = errors.Join(err, u.ReadEnvironment(r, u.EnvironmentFiles...))
	u.expandCommand()
	return u, err
}

// expandWildcards puts the files that a pattern matches in its place.
func (r Root) expandWildcards(hostPaths []string) (expanded []string) {
	for _, hostPath := range hostPaths {
		if !strings.ContainsAny(hostPath, "*?[") {
			expanded = append(expanded, hostPath)
			continue
		}
		matches, _ := fs.Glob(os.DirFS(r.Path("/")), strings.TrimPrefix(hostPath, "/")) // a bad pattern matches nothing
		for _, match := range matches {
			expanded = append(expanded, "/"+match)
		}
	}
	return expanded
}

// locate sets File and Masked, and returns the drop-ins in order.
func (u *Unit) locate(r Root) (dropIns []string, err error) {
	names := []string{u.Name}
	if template, _, ok := strings.Cut(u.Name, "@"); ok {
		names = append(names, template+"@")
	}
	byName := map[string]string{}
	for _, name := range names {
		for _, dir := range unitDirs {
			switch file := dir + "/" + name + ".service"; {
			case u.File != "":
			case r.isSpecial(file):
				u.Masked = true
			case r.Has(file):
				u.File = file
			}
			dropInDir := dir + "/" + name + ".service.d/"
			entries, listErr := r.Files(dropInDir)
			err = errors.Join(err, listErr)
			for _, entry := range entries {
				byName[entry] = cmp.Or(byName[entry], dropInDir+entry)
			}
		}
	}
	for _, entry := range slices.Sorted(maps.Keys(byName)) {
		if file := byName[entry]; path.Ext(file) == ".conf" && r.Has(file) && !r.isSpecial(file) {
			dropIns = append(dropIns, file)
		}
	}
	return dropIns, err
}

// apply reads the unit's file or one of its drop-ins.
func (u *Unit) apply(r Root, hostPath string) error {
	file, err := r.Read(hostPath)
	if err != nil {
		return err
	}
	options, err := unit.DeserializeOptions(strings.NewReader(withoutComments(file.Data)))
	if err != nil {
		return file.Errorf(nil, "not a systemd unit: %w", err)
	}
	prefix, instance, _ := strings.Cut(u.Name, "@")
	host := r.hostname()
	short, _, _ := strings.Cut(host, ".")
	specifiers := strings.NewReplacer("\\\n", " ", "%%", "%", "%N", u.Name, "%n", u.Name+".service",
		"%p", prefix, "%i", instance, "%I", instance, "%H", host, "%l", short, "%S", "/var/lib", "%E", "/etc")
	for _, option := range options {
		if option.Section != "Service" {
			continue
		}
		value := strings.TrimSpace(strings.TrimSuffix(specifiers.Replace(option.Value), `\`))
		if err := u.set(hostPath, option.Name, value); err != nil {
			return file.Errorf(nil, "%s: %w", option.Name, err)
		}
	}
	return nil
}

// set applies one option. An empty value clears a list.
func (u *Unit) set(file, option, value string) (err error) {
	switch option {
	case "ExecStart":
		u.CommandFile = file
		u.Command, err = shlex.Split(strings.TrimLeft(value, "-@:+!"))
	case "User":
		u.User = value
	case "WorkingDirectory":
		u.WorkingDir = strings.TrimPrefix(value, "-")
	case "EnvironmentFile":
		if u.EnvironmentFiles = append(u.EnvironmentFiles, strings.TrimPrefix(value, "-")); value == "" {
			u.EnvironmentFiles = nil
		}
	case "Environment":
		var words []string
		if words, err = shlex.Split(value); value == "" {
			clear(u.Variables)
		}
		for _, word := range words {
			name, text, _ := strings.Cut(word, "=")
			u.Variables[name] = Value{text, file}
		}
	}
	return err
}

// ReadEnvironment adds the variables in those of the files that exist.
func (u *Unit) ReadEnvironment(r Root, hostPaths ...string) error {
	var errs []error
	for _, hostPath := range hostPaths {
		file, err := r.Read(hostPath)
		if !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
		for s := range statements(withoutComments(file.Data)) {
			switch {
			case s.name == "", strings.Contains(s.lead, "export"): // systemd is not a shell, and skips such a line
			case s.unclosed:
				errs = append(errs, fmt.Errorf("%s: the quote in %s is never closed", file.Name, s.name))
			case strings.IndexAny(s.value, `"'`) == 0:
				u.Variables[s.name] = Value{s.unquoted(), hostPath}
			default:
				u.Variables[s.name] = Value{strings.ReplaceAll(s.value, "\\\n", ""), hostPath}
			}
		}
	}
	return errors.Join(errs...)
}

// withoutComments drops comment lines, which systemd skips even in the middle of
// a continued line.
func withoutComments(data []byte) string {
	return regexp.MustCompile(`(?m)^[ \t]*[#;].*\n?`).ReplaceAllString(string(data), "")
}

// expandCommand replaces variables as systemd does: $NAME only as a word of its
// own, which it splits, and ${NAME} anywhere.
func (u *Unit) expandCommand() {
	whole, inner := regexp.MustCompile(`^\$\w+$`), regexp.MustCompile(`\$\$|\$\{\w+\}`)
	var words []string
	for _, word := range u.Command {
		if whole.MatchString(word) {
			value := u.Variables[word[1:]].Text
			parts, err := shlex.Split(value)
			if err != nil {
				parts = strings.Fields(value) // here systemd accepts an open quote
			}
			words = append(words, parts...)
			continue
		}
		words = append(words, inner.ReplaceAllStringFunc(word, func(reference string) string {
			if reference == "$$" {
				return "$"
			}
			return u.Variables[reference[2:len(reference)-1]].Text
		}))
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
