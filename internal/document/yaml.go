package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML returns the root node of each non-empty document of a YAML or JSON file.
// A Kubernetes List, or an array of objects that each have a kind, gives its
// items instead.
//
// The trees hold no aliases, merge keys or repeated keys, and every key is a
// scalar. What an alias referred to is shared, so [Clone] a tree to change it.
func (f File) YAML() ([]*yaml.Node, error) {
	roots, isJSON := parseJSON(f.Data)
	if !isJSON {
		var err error
		if roots, err = f.parseYAML(); err != nil {
			return nil, err
		}
	}
	x := expander{file: f, sizes: map[*yaml.Node]int{}}
	var documents []*yaml.Node
	for _, root := range roots {
		root, err := x.expand(root)
		if err != nil {
			return nil, err
		}
		documents = append(documents, unwrap(root)...)
	}
	return documents, nil
}

func (f File) parseYAML() ([]*yaml.Node, error) {
	var roots []*yaml.Node
	var carried string // comments of empty documents, which go to the next one
	for decoder := yaml.NewDecoder(bytes.NewReader(f.Data)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, f.syntaxError(err)
		}
		root := doc.Content[0]
		if isNull(root) {
			carried = joinComments(carried, doc.HeadComment, root.HeadComment, root.FootComment, doc.FootComment)
			continue
		}
		root.HeadComment = joinComments(carried, doc.HeadComment, root.HeadComment)
		root.FootComment = joinComments(root.FootComment, doc.FootComment)
		roots, carried = append(roots, root), ""
	}
	if len(roots) > 0 {
		last := roots[len(roots)-1]
		last.FootComment = joinComments(last.FootComment, carried)
	}
	return roots, nil
}

func joinComments(comments ...string) string {
	return strings.Join(slices.DeleteFunc(comments, func(c string) bool { return c == "" }), "\n")
}

func unwrap(root *yaml.Node) []*yaml.Node {
	lacksKind := func(n *yaml.Node) bool { return Text(n, "kind") == "" }
	switch items := Field(root, "items"); {
	case isNull(root):
		return nil
	case root.Kind == yaml.SequenceNode && !slices.ContainsFunc(root.Content, lacksKind):
		return root.Content
	case strings.HasSuffix(Text(root, "kind"), "List") && (items == nil || items.Kind == yaml.SequenceNode):
		return slices.DeleteFunc(slices.Clone(Items(root, "items")), isNull)
	}
	return []*yaml.Node{root}
}

// Errorf returns an error that starts with the file's name and the node's line.
// A nil node stands for the whole file.
func (f File) Errorf(node *yaml.Node, format string, args ...any) error {
	if node == nil {
		return f.errorAt(0, format, args...)
	}
	return f.errorAt(node.Line, format, args...)
}

func (f File) errorAt(line int, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	if line == 0 {
		return fmt.Errorf("%s: %w", f.Name, cause)
	}
	return fmt.Errorf("%s:%d: %w", f.Name, line, cause)
}

// syntaxError restates a parser's error, and adds the cause where it is one that
// cannot be seen in an editor.
func (f File) syntaxError(err error) error {
	line, cause := 0, strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(cause, "line %d:", &line); err == nil {
		_, cause, _ = strings.Cut(cause, ": ")
	}
	n := 0
	for text := range bytes.Lines(f.Data) {
		n++
		// The parser may blame the line before the fault.
		near := n == line || n == line+1
		switch text = bytes.TrimLeft(text, " "); {
		case bytes.HasPrefix(text, []byte("<<<<<<< ")):
			return f.errorAt(n, "unresolved merge conflict")
		case n == 1 && bytes.HasPrefix(text, []byte("```")):
			return f.errorAt(n, "a Markdown code fence: delete the lines with ```")
		case near && bytes.HasPrefix(text, []byte("\t")):
			return f.errorAt(n, "indented with a tab: YAML needs spaces")
		case (near || n == line-1) && bytes.Contains(text, []byte("\u00a0")):
			return f.errorAt(n, "a no-break space, as pasted from a web page: YAML needs plain spaces")
		}
	}
	return f.errorAt(line, "not valid YAML or JSON: %s", cause)
}
