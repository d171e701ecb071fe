package compat

import (
	"cmp"
	"go/ast"
	"go/types"
	"path/filepath"
	"reflect"
	"strings"
)

// JSON lists the fields that a type is encoded with, under a name for the document. For
// a field of a named string type, it also lists each value that the source gives that type.
func (s Source) JSON(document string, t types.Type) []string {
	w := &jsonWalk{source: s}
	w.value("json "+document+" ", "", t, "")
	return w.lines
}

// Results lists the JSON of whatever a package assigns to a field such as "report.Result".
// Each document is named after its file, and so after its command.
func (s Source) Results(p *Package, field string) (lines []string) {
	for _, file := range p.files {
		command := strings.TrimSuffix(filepath.Base(p.fset.File(file.Pos()).Name()), ".go")
		for node := range ast.Preorder(file) {
			assign, ok := node.(*ast.AssignStmt)
			if !ok || len(assign.Lhs) != len(assign.Rhs) {
				continue
			}
			for i, target := range assign.Lhs {
				if strings.HasSuffix(types.ExprString(target), field) {
					lines = append(lines, s.JSON("result-of-"+command, p.info.TypeOf(assign.Rhs[i]))...)
				}
			}
		}
	}
	return lines
}

type jsonWalk struct {
	source Source
	lines  []string
}

// value lists what is at a path, whose last field has that key and those options.
func (w *jsonWalk) value(path, key string, t types.Type, options string) {
	leaf := func(kind string) { w.lines = append(w.lines, strings.TrimSpace(path+" "+kind+" "+options)) }
	if method, _, _ := types.LookupFieldOrMethod(t, true, nil, "MarshalText"); method != nil {
		leaf("string")
		return
	}
	switch u := t.Underlying().(type) {
	case *types.Pointer:
		w.value(path, key, u.Elem(), options)
	case *types.Slice:
		w.value(path+"[]", key, u.Elem(), options)
	case *types.Map:
		w.value(path+"{}", key, u.Elem(), options)
	case *types.Struct:
		if options != "" {
			leaf("object")
		}
		w.fields(path, u)
	case *types.Basic:
		leaf(jsonKind(u))
		if _, named := t.(*types.Named); named {
			w.values(key, t)
		}
	default:
		leaf("any")
	}
}

func (w *jsonWalk) fields(path string, s *types.Struct) {
	for i := range s.NumFields() {
		field := s.Field(i)
		switch key, options, _ := strings.Cut(reflect.StructTag(s.Tag(i)).Get("json"), ","); {
		case key == "-":
		case field.Embedded() && key == "":
			w.value(path, "", field.Type(), "")
		case field.Exported():
			key = cmp.Or(key, field.Name())
			w.value(path+"."+key, key, field.Type(), options)
		}
	}
}

func (w *jsonWalk) values(key string, t types.Type) {
	for _, p := range w.source {
		for e, typed := range p.info.Types {
			// Each package is checked by itself, so one type has several identities.
			if text := p.text(e); text != "" && typed.Type.String() == t.String() {
				w.lines = append(w.lines, "value "+key+" "+text)
			}
		}
	}
}

func jsonKind(t *types.Basic) string {
	switch {
	case t.Info()&types.IsInteger != 0:
		return "integer"
	case t.Info()&types.IsFloat != 0:
		return "number"
	}
	return t.Name()
}
