// Package compat lists what users can rely on, one promise to a line, so that a test
// can tell when a release would break one. Only tests import it.
//
// An addition is a new line. A removal, or a change of type, is a line that is gone.
package compat

import (
	"os"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// Broken returns the promises in a file that are not among the current ones.
func Broken(path string, current []string) ([]string, error) {
	promised, err := read(path)
	return seq.Filter(promised, func(line string) bool { return !slices.Contains(current, line) }), err
}

// Record adds the current promises to a file. It never takes one out.
func Record(path string, current []string) error {
	promised, err := read(path)
	if err != nil {
		return err
	}
	promised = append(promised, current...)
	slices.Sort(promised)
	return os.WriteFile(path, []byte(strings.Join(slices.Compact(promised), "\n")+"\n"), 0o644)
}

func read(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), err
}
