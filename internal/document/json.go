package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// maxDepth bounds recursion. Deeper text goes to the YAML parser, which has a
// limit and a message of its own.
const maxDepth = 1000

// parseJSON reads a series of JSON values, or reports that data is not one. The
// YAML parser takes most JSON, but not surrogate pairs or jq's back-to-back objects.
func parseJSON(data []byte) ([]*yaml.Node, bool) {
	if text := bytes.TrimSpace(data); len(text) == 0 || text[0] != '{' && text[0] != '[' {
		return nil, false
	}
	p := jsonParser{decoder: json.NewDecoder(bytes.NewReader(data)), data: data, line: 1}
	p.decoder.UseNumber()
	var roots []*yaml.Node
	for p.decoder.More() {
		root, err := p.value(0)
		if err != nil {
			return nil, false
		}
		roots = append(roots, root)
	}
	_, err := p.decoder.Token()
	return roots, errors.Is(err, io.EOF)
}

type jsonParser struct {
	decoder *json.Decoder
	data    []byte
	// line is the line at offset.
	line   int
	offset int64
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	if depth > maxDepth {
		return nil, ErrTooLarge
	}
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := p.decoder.InputOffset()
	p.line += bytes.Count(p.data[p.offset:end], []byte("\n"))
	p.offset = end

	n := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case json.Delim:
		n.Kind = yaml.SequenceNode
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for p.decoder.More() {
			child, err := p.value(depth + 1)
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		if _, err := p.decoder.Token(); err != nil {
			return nil, err
		}
	case string:
		n.Tag, n.Value, n.Style = "!!str", token, yaml.DoubleQuotedStyle
	case nil:
		n.Value = "null"
	default:
		n.Value = fmt.Sprint(token)
	}
	n.Tag = n.ShortTag()
	return n, nil
}
