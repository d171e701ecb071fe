package kops

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
)

// maxFolderDepth stops a loop of symbolic links.
const maxFolderDepth = 8

const renderFirst = "this is an unrendered template; render it first, for example with kops toolbox template"

// object is one kops document and the file that it came from.
type object struct {
	file document.File
	root *yaml.Node
}

func (o object) kind() string { return document.Text(o.root, "kind") }
func (o object) name() string { return document.Text(o.root, "metadata", "name") }

// Load reads one cluster's manifests from a file, a folder, or stdin for "-".
func Load(stdin io.Reader, path string) (*Manifest, error) {
	files, err := ReadFiles(stdin, path)
	if err != nil {
		return nil, err
	}
	return Parse(files...)
}

// ReadFiles reads files, and every manifest in and below folders. A file that
// cannot be read is an error and never skipped: it may hold an InstanceGroup,
// whose absence would make its members unwanted.
func ReadFiles(stdin io.Reader, paths ...string) ([]document.File, error) {
	var files []document.File
	for _, path := range paths {
		found, err := readTree(path, stdin, 0)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("%s: the folder has no .yaml, .yml or .json file", path)
		}
		files = append(files, found...)
	}
	return files, nil
}

func readTree(path string, stdin io.Reader, depth int) ([]document.File, error) {
	if !isFolder(path) {
		file, err := document.Read(path, stdin)
		return []document.File{file}, err
	}
	if depth > maxFolderDepth {
		return nil, fmt.Errorf("%s: folders are nested more than %d deep", path, maxFolderDepth)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []document.File
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || !isFolder(child) && !isManifestName(child) {
			continue
		}
		found, err := readTree(child, nil, depth+1)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return path != document.Stdin && err == nil && info.IsDir()
}

// isManifestName also takes the names in a copy of the state store.
func isManifestName(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) ||
		filepath.Base(path) == "config" || filepath.Base(filepath.Dir(path)) == "instancegroup"
}

// Recognize reports whether a file is meant as kops manifests, valid or not.
func Recognize(file document.File) bool {
	roots, err := file.YAML()
	if err != nil {
		return bytes.Contains(file.Data, []byte("kops.k8s.io/")) || bytes.Contains(file.Data, []byte("kops/v1"))
	}
	return slices.ContainsFunc(roots, isKops)
}

func isKops(root *yaml.Node) bool {
	group, _, _ := strings.Cut(document.Text(root, "apiVersion"), "/")
	return group == "kops.k8s.io" || group == "kops"
}

// Parse reads one cluster's manifests.
func Parse(files ...document.File) (*Manifest, error) {
	var objects []object
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
		roots, err := file.YAML()
		if err != nil {
			return nil, explainTemplate(file, err)
		}
		for _, root := range roots {
			switch o := (object{file, root}); {
			case isKops(root) && slices.Contains([]string{"Cluster", "InstanceGroup", "SSHCredential", "Keyset"}, o.kind()):
				objects = append(objects, o)
			case isKops(root): // a misspelt InstanceGroup must not pass for a deleted one
				return nil, file.Errorf(root, "kops has no kind %q: expected Cluster or InstanceGroup", o.kind())
			case strings.EqualFold(o.kind(), "InstanceGroup"):
				return nil, file.Errorf(root, "an InstanceGroup needs an apiVersion such as kops.k8s.io/v1alpha2")
			}
		}
	}
	return newManifest(strings.Join(names, ", "), objects)
}

// explainTemplate looks for template syntax only in a file that is not YAML, and
// not in blocks of text: hooks and file assets may rightly hold braces.
func explainTemplate(file document.File, cause error) error {
	if errors.Is(cause, document.ErrTooLarge) {
		return cause
	}
	opensBlock := regexp.MustCompile(`[:-] +[|>][-+0-9]*\s*$`)
	number, block := 0, math.MaxInt // lines indented beyond block are text
	for line := range strings.Lines(string(file.Data)) {
		number++
		code, _, _ := strings.Cut(line, "#")
		switch indent := len(code) - len(strings.TrimLeft(code, " \t")); {
		case indent > block, strings.TrimSpace(code) == "":
		case isTemplate(code):
			return fmt.Errorf("%s:%d: %s", file.Name, number, renderFirst)
		case opensBlock.MatchString(code):
			block = indent
		default:
			block = math.MaxInt
		}
	}
	return cause
}

func isTemplate(text string) bool {
	return slices.ContainsFunc([]string{"{{", "{%", "${", "%{", "<%"}, func(mark string) bool { return strings.Contains(text, mark) })
}
