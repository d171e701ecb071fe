package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// notRun gives the pages whose examples no test runs.
var notRun = []string{
	"docs/architecture.md", // diagrams
	"docs/commands.md",     // the commands' help, whose examples internal/cli parses
	"docs/performance.md",  // how to run the benchmarks
	"docs/testing.md",      // how to run the tests
}

func TestSectionsMatchThePages(t *testing.T) {
	listed, found := map[string]Section{}, map[string]Section{}
	for _, s := range sections {
		listed[s.page+"#"+s.heading] = *s
	}
	pages, err := fs.Glob(os.DirFS(sandboxtest.Root(t)), "docs/*.md")
	sandboxtest.Check(t, err)
	for _, page := range append(pages, "README.md") {
		if slices.Contains(notRun, page) {
			continue
		}
		for heading, examples := range Open(t, nil).read(page) {
			s := Section{page: page, heading: heading, commands: len(commandLines(examples))}
			for _, e := range slices.DeleteFunc(examples, example.isShell) {
				s.blocks = append(s.blocks, e.language)
			}
			found[page+"#"+heading] = s
		}
	}
	if diff := cmp.Diff(listed, found, cmp.AllowUnexported(Section{})); diff != "" {
		t.Errorf("the sections with examples (-sections.go +pages):\n%s", diff)
	}
}

// TestEverySectionIsUsed does the work of the unused linter, which passes over
// exported names. It reads syntax trees because most of the suites need root to run.
func TestEverySectionIsUsed(t *testing.T) {
	suites, err := filepath.Glob("../*/*_test.go")
	sandboxtest.Check(t, err)
	used := map[string]bool{}
	for _, selector := range nodes[*ast.SelectorExpr](t, suites...) {
		if pkg, ok := selector.X.(*ast.Ident); ok && pkg.Name == "manual" {
			used[selector.Sel.Name] = true
		}
	}
	for _, spec := range nodes[*ast.ValueSpec](t, "sections.go") {
		if name := spec.Names[0].Name; len(spec.Values) > 0 && !used[name] {
			t.Errorf("no test runs the examples of %s", name)
		}
	}
}

// nodes returns the syntax nodes of one type in these Go files.
func nodes[N ast.Node](t *testing.T, paths ...string) []N {
	t.Helper()
	var all []N
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		sandboxtest.Check(t, err)
		for node := range ast.Preorder(file) {
			if n, ok := node.(N); ok {
				all = append(all, n)
			}
		}
	}
	return all
}
