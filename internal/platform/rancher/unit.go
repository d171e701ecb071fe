package rancher

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
	"github.com/google/shlex"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// unitDirs are where systemd looks for units. A file hides those of its name in
// the directories after it.
var unitDirs = []string{
	"/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system",
}

// service is how systemd starts a unit, with its drop-ins applied.
type service struct {
	// name lacks ".service", and file is empty if the host has no such unit.
	name, file string
	command    []string
	workingDir string
	env        map[string]setting
}

// enabled reports whether the service starts at boot.
func (s service) enabled(root layout.Root) bool {
	return root.Has(unitDirs[0] + "/multi-user.target.wants/" + s.name + ".service")
}

// unitNames lists the host's services whose names match a pattern.
func unitNames(root layout.Root, pattern string) []string {
	var names []string
	for _, dir := range unitDirs {
		files, _ := root.Files(dir) // readService reports it
		for _, file := range files {
			if matches, _ := path.Match(pattern+".service", file); matches {
				names = append(names, strings.TrimSuffix(file, ".service"))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// readService reads a unit. Beside an error it returns what it could read.
func readService(root layout.Root, name string) (service, error) {
	s := service{name: name, env: map[string]setting{}}
	var errs []error
	dropIns := map[string]string{}
	for _, dir := range slices.Backward(unitDirs) {
		file := dir + "/" + name + ".service"
		if root.IsFile(file) { // a mask is none, and hides nothing of interest
			s.file = file
		}
		entries, err := root.Files(file + ".d")
		errs = append(errs, err)
		for _, entry := range entries {
			if path.Ext(entry) == ".conf" {
				dropIns[entry] = file + ".d/" + entry
			}
		}
	}
	if s.file == "" {
		return s, errors.Join(errs...)
	}
	files := []string{s.file}
	for _, entry := range slices.Sorted(maps.Keys(dropIns)) {
		if root.IsFile(dropIns[entry]) {
			files = append(files, dropIns[entry])
		}
	}
	var envFiles []string
	for _, file := range files {
		errs = append(errs, s.apply(root, file, &envFiles))
	}
	// A variable in a file wins over one in the unit, whatever their order.
	errs = append(errs, s.readEnvironment(root, envFiles...))
	s.command = s.expand(s.command)
	return s, errors.Join(errs...)
}

// apply reads the unit or one of its drop-ins. An empty value clears a list.
func (s *service) apply(root layout.Root, name string, envFiles *[]string) error {
	file, err := root.Read(name)
	if err != nil {
		return err
	}
	options, err := unit.DeserializeOptions(strings.NewReader(withoutComments(file.Data)))
	if err != nil {
		return file.Errorf(nil, "not a systemd unit: %w", err)
	}
	specifiers := strings.NewReplacer("\\\n", " ", "%%", "%", "%N", s.name, "%p", s.name, "%n", s.name+".service")
	for _, option := range options {
		if option.Section != "Service" {
			continue
		}
		value := strings.TrimSpace(strings.TrimSuffix(specifiers.Replace(option.Value), `\`))
		var words []string
		switch option.Name {
		case "ExecStart":
			s.command, err = shlex.Split(strings.TrimLeft(value, "-@:+!"))
		case "WorkingDirectory":
			s.workingDir = strings.TrimPrefix(value, "-")
		case "EnvironmentFile":
			if *envFiles = append(*envFiles, strings.TrimPrefix(value, "-")); value == "" {
				*envFiles = nil
			}
		case "Environment":
			if words, err = shlex.Split(value); value == "" {
				clear(s.env)
			}
			for _, word := range words {
				variable, text, _ := strings.Cut(word, "=")
				s.env[variable] = setting{text, name}
			}
		}
		if err != nil {
			return file.Errorf(nil, "%s: %w", option.Name, err)
		}
	}
	return nil
}

// readEnvironment reads those of the files that exist.
func (s *service) readEnvironment(root layout.Root, names ...string) error {
	var errs []error
	for _, name := range names {
		file, err := root.Read(name)
		if !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
		for line := range strings.Lines(strings.ReplaceAll(withoutComments(file.Data), "\\\n", "")) {
			variable, value, assigns := strings.Cut(line, "=")
			variable, value = strings.TrimSpace(variable), strings.TrimSpace(value)
			if strings.IndexAny(value, `"'`) == 0 {
				words, err := shlex.Split(value)
				if err != nil {
					errs = append(errs, fmt.Errorf("%s: the quote in %s does not end on its line", file.Name, variable))
					continue
				}
				value = strings.Join(words, " ")
			}
			if assigns {
				s.env[variable] = setting{value, name}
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

// expand replaces variables as systemd does: $NAME only as a word of its own,
// which it splits, and ${NAME} anywhere.
func (s *service) expand(command []string) []string {
	whole, inner := regexp.MustCompile(`^\$\w+$`), regexp.MustCompile(`\$\$|\$\{\w+\}`)
	var words []string
	for _, word := range command {
		if whole.MatchString(word) {
			value := s.env[word[1:]].value
			parts, err := shlex.Split(value)
			if err != nil {
				parts = strings.Fields(value) // here systemd forgives an open quote
			}
			words = append(words, parts...)
			continue
		}
		words = append(words, inner.ReplaceAllStringFunc(word, func(reference string) string {
			if reference == "$$" {
				return "$"
			}
			return s.env[reference[2:len(reference)-1]].value
		}))
	}
	return words
}
