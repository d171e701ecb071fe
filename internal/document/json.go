package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// maxDepth bounds a tree's depth. Deeper text goes to the YAML parser, which has a
// limit and a message of its own.
const maxDepth = 1000

// parseJSON reads a series of JSON values, or reports that data is not one. The
// YAML parser takes most JSON, but not surrogate pairs or jq's back-to-back objects.
func parseJSON(data []byte) ([]*yaml.Node, bool) {
	if text := bytes.TrimSpace(data); len(text) == 0 || text[0] != '{' && text[0] != '[' {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	open := []*yaml.Node{{}} // the file, and the objects and arrays that have not ended
	for line := 1; len(open) <= maxDepth; {
		start := decoder.InputOffset()
		token, err := decoder.Token()
		if err != nil {
			return open[0].Content, errors.Is(err, io.EOF) && len(open) == 1
		}
		line += bytes.Count(data[start:decoder.InputOffset()], []byte("\n"))
		parent, n := open[len(open)-1], &yaml.Node{Kind: yaml.ScalarNode, Line: line}
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			n.Kind, open = yaml.MappingNode, append(open, n)
		case json.Delim('['):
			n.Kind, open = yaml.SequenceNode, append(open, n)
		case nil:
			n.Value = "null"
		default:
			n.Value = fmt.Sprint(token)
		}
		if _, quoted := token.(string); quoted {
			n.Style = yaml.DoubleQuotedStyle
		}
		n.Tag, parent.Content = n.ShortTag(), append(parent.Content, n)
	}
	return nil, false
}
