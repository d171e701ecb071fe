package compat

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// API lists a package's exported names, with their types.
func (p *Package) API() (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, "go "+fmt.Sprintf(format, args...)) }
	for _, name := range p.Scope().Names() {
		object := p.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch o := object.(type) {
		case *types.Const:
			add("%s const %s = %s", name, p.spell(o.Type()), o.Val().ExactString())
		case *types.Var:
			add("%s var %s", name, p.spell(o.Type()))
		case *types.Func:
			add("%s %s", name, p.spell(o.Type()))
		case *types.TypeName:
			for _, line := range p.typeAPI(o.Type()) {
				add("%s%s", name, line)
			}
		}
	}
	return lines
}

// typeAPI lists what follows a type's name.
func (p *Package) typeAPI(t types.Type) (lines []string) {
	if s, ok := t.Underlying().(*types.Struct); ok {
		lines = append(lines, " type struct")
		for field := range s.Fields() {
			if field.Exported() {
				lines = append(lines, "."+field.Name()+" field "+p.spell(field.Type()))
			}
		}
	} else {
		lines = append(lines, " type "+p.spell(t.Underlying()))
	}
	if types.Comparable(t) {
		lines = append(lines, " is comparable")
	}
	for _, receiver := range []types.Type{t, types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if m := method.Obj(); m.Exported() {
				lines = append(lines, fmt.Sprintf(".%s on %s %s", m.Name(), p.spell(receiver), p.spell(m.Type())))
			}
		}
	}
	return lines
}

// spell leaves out the names of parameters, which are free to change.
func (p *Package) spell(t types.Type) string {
	signature, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, types.RelativeTo(p.Package))
	}
	list := func(tuple *types.Tuple) []string {
		return seq.Map(slices.Collect(tuple.Variables()), func(v *types.Var) string { return p.spell(v.Type()) })
	}
	params := list(signature.Params())
	if last := len(params) - 1; signature.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	return fmt.Sprintf("func(%s) (%s)", strings.Join(params, ", "), strings.Join(list(signature.Results()), ", "))
}
