package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// Package is a package of the module, with its types.
type Package struct {
	*types.Package
	fset  *token.FileSet
	files []*ast.File
	info  *types.Info
}

// Source is the packages of a module, by import path.
type Source map[string]*Package

type listed struct {
	ImportPath, Dir, Export string
	GoFiles                 []string
	Module                  struct{ Main bool }
}

// Load reads the packages that the patterns name, and those of the module that they import.
func Load(dir string, patterns ...string) (Source, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", append([]string{"list", "-deps", "-export", "-json=ImportPath,Dir,Export,GoFiles,Module"}, patterns...)...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w\n%s", err, &stderr)
	}
	source, fset, exports := Source{}, token.NewFileSet(), map[string]string{}
	config := types.Config{Importer: importer.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })}
	for list := json.NewDecoder(bytes.NewReader(out)); list.More(); {
		var pkg listed // each comes after all that it imports
		if err := list.Decode(&pkg); err != nil {
			return nil, err
		}
		if exports[pkg.ImportPath] = pkg.Export; pkg.Module.Main {
			if source[pkg.ImportPath], err = pkg.check(&config, fset); err != nil {
				return nil, err
			}
		}
	}
	return source, nil
}

func (l listed) check(config *types.Config, fset *token.FileSet) (p *Package, err error) {
	p = &Package{fset: fset, info: &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}}
	for _, name := range l.GoFiles {
		file, err := parser.ParseFile(fset, filepath.Join(l.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		p.files = append(p.files, file)
	}
	p.Package, err = config.Check(l.ImportPath, fset, p.files, p.info)
	return p, err
}

// text is the value of a constant string, and empty for any other expression.
func (p *Package) text(e ast.Expr) string {
	if value := p.info.Types[e].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value)
	}
	return ""
}
