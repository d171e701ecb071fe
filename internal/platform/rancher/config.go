package rancher

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// config holds the values of a server's options, by their long names. Of an option
// that takes one value, the last counts.
type config map[string][]layout.Value

// longName undoes the one-letter form of the options that matter here.
func longName(option string) string {
	return cmp.Or(map[string]string{"c": "config", "d": "data-dir", "s": "server", "t": "token"}[option], option)
}

// readFiles reads config.yaml and then its drop-ins. Either may be missing.
func (c config) readFiles(root layout.Root, main string) error {
	names := []string{main}
	dropIns, err := root.Files(main + ".d")
	if err != nil {
		return err
	}
	for _, name := range dropIns {
		if ext := strings.ToLower(path.Ext(name)); ext == ".yaml" || ext == ".yml" {
			names = append(names, main+".d/"+name)
		}
	}
	for _, name := range names {
		file, err := root.Read(name)
		if err == nil {
			err = c.parse(file, name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// parse reads a file as the supervisor does, which is not as YAML prescribes: only
// the first document counts, a key may repeat, and "key+" appends.
func (c config) parse(file document.File, hostPath string) error {
	var doc yaml.Node
	if err := yaml.NewDecoder(bytes.NewReader(file.Data)).Decode(&doc); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		_, explained := file.YAML() // it knows the faults that an editor does not show
		return cmp.Or(explained, file.Errorf(nil, "%w", err))
	}
	options := doc.Content[0]
	if options.Kind != yaml.MappingNode && options.ShortTag() != "!!null" {
		return file.Errorf(options, "expected options, each as `name: value`")
	}
	for i := 0; i+1 < len(options.Content); i += 2 {
		name, appends := strings.CutSuffix(options.Content[i].Value, "+")
		if name = longName(name); !appends {
			delete(c, name)
		}
		value := cmp.Or(options.Content[i+1].Alias, options.Content[i+1])
		items := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			items = value.Content
		}
		for _, item := range items {
			text := cmp.Or(item.Alias, item).Value
			if item.ShortTag() == "!!null" {
				text = ""
			}
			c[name] = append(c[name], layout.Value{Text: text, File: hostPath})
		}
	}
	return nil
}
