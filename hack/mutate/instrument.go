package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// packages are those under internal whose checks can be disabled.
var packages = []string{"membership", "planner", "deletion", "reconcile", "host", "backup/catalog"}

// switchVariable selects a mutant by its line in the list.
const switchVariable = "QUORATE_MUTANT"

// A switchboard is the Go source that tells whether the mutant of a line is on.
const (
	fromEnvironment = `import "os"; var selected = os.Getenv("` + switchVariable + `"); func mutant(line string) bool { return line == selected }`
	allOn           = `func mutant(string) bool { return true }`
)

// instrument returns, by path, the sources of the packages with a switch around
// each mutant's condition.
func instrument(root string, mutants []mutant, switchboard string) (map[string]string, error) {
	sources, found := map[string]string{}, map[mutant]int{}
	for _, pkg := range packages {
		dir := filepath.Join(root, "internal", pkg)
		sources[filepath.Join(dir, "mutant.go")] = fmt.Sprintf("package %s\n\n%s\n", filepath.Base(pkg), switchboard)
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		own := slices.DeleteFunc(slices.Clone(mutants), func(m mutant) bool { return m.pkg != filepath.Base(pkg) })
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				if sources[path], err = instrumentFile(path, own, found); err != nil {
					return nil, err
				}
			}
		}
	}
	var err error
	for _, m := range mutants {
		if found[m] != 1 {
			err = errors.Join(err, fmt.Errorf("%s no longer applies: its condition is in %s.%s %d times", m, m.pkg, m.function, found[m]))
		}
	}
	return sources, err
}

func instrumentFile(path string, mutants []mutant, found map[mutant]int) (string, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, files := string(source), token.NewFileSet()
	file, err := parser.ParseFile(files, path, text, parser.SkipObjectResolution)
	if err != nil {
		return "", err
	}
	type insertion struct {
		at   int
		text string
	}
	var insertions []insertion
	for _, decl := range file.Decls {
		function, ok := decl.(*ast.FuncDecl)
		if !ok {
			continue
		}
		// Outer expressions come first, so their brackets open first.
		for expr, whole := range expressions(function) {
			from, to := files.Position(expr.Pos()).Offset, files.Position(expr.End()).Offset
			for _, m := range mutants {
				if m.function == function.Name.Name && (whole || !m.whole) && m.condition == strings.Join(strings.Fields(text[from:to]), "") {
					found[m]++
					insertions = append(insertions, insertion{from, m.opening()}, insertion{to, "))"})
				}
			}
		}
	}
	slices.SortStableFunc(insertions, func(a, b insertion) int { return cmp.Compare(a.at, b.at) })
	for _, in := range slices.Backward(insertions) {
		text = text[:in.at] + in.text + text[in.at:]
	}
	return text, nil
}

// expressions yields each expression, and whether it is all of an if or a case.
func expressions(function *ast.FuncDecl) iter.Seq2[ast.Expr, bool] {
	return func(yield func(ast.Expr, bool) bool) {
		var conditions []ast.Expr
		for node := range ast.Preorder(function) {
			switch node := node.(type) {
			case *ast.IfStmt:
				conditions = append(conditions, node.Cond)
			case *ast.CaseClause:
				conditions = append(conditions, node.List...)
			case ast.Expr:
				if !yield(node, slices.Contains(conditions, node)) {
					return
				}
			}
		}
	}
}

func (m mutant) opening() string {
	if m.value {
		return fmt.Sprintf("(mutant(%q) || (", strconv.Itoa(m.line))
	}
	return fmt.Sprintf("(!mutant(%q) && (", strconv.Itoa(m.line))
}
