package compat_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/compat"
)

const released = `package p

type Code string

const Lost Code = "lost"
const hidden Code = "hidden"
const Leave = "quorate/leave"

type Member struct {
	Name string
	Lag  int
}

func (m Member) Up(strict bool) bool { return true }
func Remove(names ...string) error   { return nil }

type tally struct { Voters int 'json:"voters"' }
type doc struct {
	tally
	Codes []Code 'json:"codes"'
}

func gauge(name, help string, labels ...string) {}

func run(a struct{ report struct{ Result any } }) {
	a.report.Result = &doc{}
	gauge("quorate_voters", "Voters.", "cluster")
}
`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func promises(t *testing.T, code string) []string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module p\ngo 1.26.0\n"), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "status.go"), []byte(strings.ReplaceAll(code, "'", "`")), 0o600))
	source, err := compat.Load(dir, ".")
	check(t, err)
	return slices.Concat(source["p"].API(), source.Results(source["p"], "report.Result"), source.Metrics(), source.Annotations())
}

// broken records two releases in turn, and returns what the second has broken.
func broken(t *testing.T, first, second []string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "promises.txt")
	check(t, os.WriteFile(path, nil, 0o600))
	check(t, compat.Record(path, first))
	check(t, compat.Record(path, second))
	lines, err := compat.Broken(path, second)
	check(t, err)
	return strings.Join(lines, "; ")
}

func TestOnlyAdditionsToTheSourcePass(t *testing.T) {
	before := promises(t, released)
	for _, tc := range []struct{ old, with, want string }{
		{"Lag  int", "Lag int\nZone string", ""},
		{"strict bool", "exact bool", ""},
		{"\ttally\n", "\ttally\nMore int\n", ""},
		{"func Remove", "func remove", "go Remove func(...string) (error)"},
		{"names ...string", "names []string", "go Remove func(...string) (error)"},
		{"Lag  int", "Lag uint", "go Member.Lag field int"},
		{"Lag  int", "Lag int\nURLs []string", "go Member is comparable"},
		{"(m Member)", "(m *Member)", "go Member.Up on Member func(bool) (bool)"},
		{`"lost"`, `"gone"`, `go Lost const Code = "lost"; value codes lost`},
		{`"hidden"`, `"secret"`, "value codes hidden"},
		{"Voters int", "Voters string", "json result-of-status .voters integer"},
		{`"voters"`, `"voters,omitempty"`, "json result-of-status .voters integer"},
		{`"codes"`, `"-"`, "json result-of-status .codes[] string; value codes hidden; value codes lost"},
		{`"cluster"`, `"etcd"`, "metric quorate_voters label cluster"},
		{"const Leave", "const leave", `annotation quorate/leave; go Leave const untyped string = "quorate/leave"`},
	} {
		if got := broken(t, before, promises(t, strings.Replace(released, tc.old, tc.with, 1))); got != tc.want {
			t.Errorf("%q for %q breaks %q, want %q", tc.with, tc.old, got, tc.want)
		}
	}
}

func TestOnlyAdditionsToTheCommandsPass(t *testing.T) {
	tree := func(name string, define func(*cobra.Command)) []string {
		root, sub := &cobra.Command{Use: "q"}, &cobra.Command{Use: name}
		root.AddCommand(sub)
		define(sub)
		return compat.Commands(root)
	}
	yes := func(c *cobra.Command) { c.Flags().BoolP("yes", "y", false, "") }
	const flag, short = `flag q apply --yes bool, default "false"`, "flag q apply --yes is -y"
	for want, after := range map[string][]string{
		"":                  tree("apply", func(c *cobra.Command) { yes(c); c.Flags().Int("more", 0, "") }),
		short:               tree("apply", func(c *cobra.Command) { c.Flags().Bool("yes", false, "") }),
		flag:                tree("apply", func(c *cobra.Command) { c.Flags().StringP("yes", "y", "false", "") }),
		flag + "; " + short: tree("apply", func(*cobra.Command) {}),
		"command q apply; " + flag + "; " + short: tree("run", yes),
	} {
		if got := broken(t, tree("apply", yes), after); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
