package cli_test

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// notRun gives the pages, and the sections, whose examples no test runs.
var notRun = map[string]string{
	"docs/architecture.md":                 "a diagram",
	"docs/commands.md":                     "the commands' help, whose examples internal/cli parses",
	"docs/performance.md":                  "how to run the benchmarks",
	"docs/recovery.md#Acknowledged writes": "how to run a test",
	"docs/recovery.md#Time and memory":     "how to run a benchmark",
	"docs/safety.md":                       "output, with no command",
	"docs/testing.md":                      "how to write and run the tests",
}

// TestEveryExampleHasATest notices a new section of examples. Most of the tests
// that run them need root, so it only looks for one that names page and heading.
func TestEveryExampleHasATest(t *testing.T) {
	t.Parallel()
	checkout := os.DirFS(st.Root(t))
	tests, err := fs.Glob(checkout, "e2e/*/*_test.go")
	st.Check(t, err)
	sources := map[string]string{}
	for _, test := range tests {
		sources[path.Dir(test)] += st.ReadFile(t, filepath.Join(st.Root(t), test))
	}
	pages, err := fs.Glob(checkout, "docs/*.md")
	st.Check(t, err)
	for _, page := range append(pages, "README.md") {
		for _, heading := range st.ReadPage(t, page, nil).Headings() {
			run := slices.ContainsFunc(slices.Collect(maps.Values(sources)), func(source string) bool {
				return strings.Contains(source, "t, "+strconv.Quote(page)) && strings.Contains(source, strconv.Quote(heading))
			})
			if !run && notRun[page] == "" && notRun[page+"#"+heading] == "" {
				t.Errorf("no test runs the examples of %s under %q", page, heading)
			}
		}
	}
}
