package document

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

const clean = "kind: A\nspec: {name: café, zone: a}\n---\nkind: B\nspec: {name: café, zone: b}\n"

func parse(text string) ([]*yaml.Node, error) {
	f, err := Read(Stdin, strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return f.YAML()
}

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func savedForms() map[string]string {
	a, b := `{"kind": "A", "spec": {"name": "caf\u00e9", "zone": "a"}, "x": "\ud83d\ude00"}`, `{"kind":"B","spec":{"name":"café","zone":"b"}}`
	return map[string]string{
		"clean":               clean,
		"byte order mark":     "\ufeff" + clean,
		"joined with cat":     "\ufeff" + strings.Replace(clean, "---\n", "---\n\ufeff", 1),
		"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"PowerShell":          utf16(unicode.LittleEndian, unicode.UseBOM, strings.ReplaceAll(clean, "\n", "\r\n")),
		"UTF-16BE":            utf16(unicode.BigEndian, unicode.UseBOM, clean),
		"UTF-16LE, no mark":   utf16(unicode.LittleEndian, unicode.IgnoreBOM, clean),
		"UTF-16BE, no mark":   utf16(unicode.BigEndian, unicode.IgnoreBOM, clean),
		"empty documents":     "---\n# nothing\n---\n" + clean + "---\n---\nnull\n",
		"JSON array":          "[\n\t" + a + ",\n\t" + b + "\n]",
		"JSON from jq":        a + "\n" + b,
		"JSON List":           `{"kind": "List", "items": [` + a + "," + b + "]}",
		"anchors and merging": "kind: List\nitems:\n- {kind: A, spec: &s {name: café, zone: a}}\n- {kind: B, spec: {zone: b, <<: [*s, {name: other}]}}\n",
	}
}

func TestSavedFormsReadAlike(t *testing.T) {
	for name, text := range savedForms() {
		t.Run(name, func(t *testing.T) {
			docs, err := parse(text)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, d := range docs {
				got = append(got, Text(d, "kind"), Text(d, "spec", "name"), Text(d, "spec", "zone"))
			}
			if diff := cmp.Diff([]string{"A", "café", "a", "B", "café", "b"}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestNamesStayAsWritten(t *testing.T) {
	for _, name := range []string{"010", "1e3", "0x1F", "no", "1.10", "CP-1", "2024-01-02"} {
		docs, err := parse("name: " + name)
		if err != nil || Text(docs[0], "name") != name {
			t.Errorf("%s: got %v, %v", name, docs, err)
		}
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 40; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return text
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: caf\xe9\n":             ":2: byte 0xe9 is not UTF-8",
		"a: 1\n\x1b[0mb: 2":              ":2: terminal colour codes",
		"\x7fELF":                        ":1: control character U+007F",
		"\xff\xfe\x00\x00a\x00\x00\x00":  "UTF-32",
		"\x1f\x8b\x08\x00":               "gzip",
		"a:\n  b: 1\n\tc: 2\n":           ":3: indented with a tab",
		"a: 1\n<<<<<<< HEAD\nb: 2\n":     ":2: unresolved merge conflict",
		"a: 1\nb: 2\na: 3\n":             `:3: "a" is given twice, first on line 1`,
		"{\"a\": 1,\n\"a\": 2}":          `:2: "a" is given twice, first on line 1`,
		"a: 1\nb: c: d\n":                ":2: not valid YAML or JSON",
		`{"a": [1, 2`:                    "not valid YAML or JSON",
		"a: &a\n  b: *a\n":               ":2: alias *a is inside",
		"```yaml\na: 1\n```":             ":1: a Markdown code fence",
		"a:\u00a01\nb: 2\n":              ":1: a no-break space",
		"a: *nowhere\n":                  "nowhere",
		"a:\n  <<: 3\n":                  ":2: << needs a mapping",
		"a: {{ .name }}\n":               ":1: a key must be text",
		aliasBomb():                      ":6: too large: aliases expand",
		strings.Repeat("[", 100_000):     "depth",
		strings.Repeat("#", MaxSize+100): "too large: the limit is 16 MiB",
	} {
		_, err := parse(text)
		if err == nil || !strings.HasPrefix(err.Error(), "standard input") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}

func TestAliasesAreBoundedInBytes(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for name, anchored := range map[string]string{
		"text": long, "key": "{? " + long + ": 1}", "comment": "\n  # " + long + "\n  k: 1", "tag": "!" + long + " 1",
	} {
		aliased := func(times int) string { return "a: &a " + anchored + "\nb: [" + strings.Repeat("*a,", times) + "]" }
		if _, err := parse(aliased(10)); err != nil {
			t.Errorf("a long %s, ten times: %.200v", name, err)
		}
		if _, err := parse(aliased(10_000)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("a long %s, 10,000 times: %.200v", name, err)
		}
	}
}

func TestOpenRefusesByPath(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "plan.json")
	if err := os.WriteFile(path, []byte("0123456789"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(path, nil, 9); !errors.Is(err, ErrTooLarge) {
		t.Errorf("one byte over the limit: %v", err)
	}
	s, err := Open(path, nil, 10)
	if err != nil {
		t.Fatal(err)
	}
	if data, err := io.ReadAll(s); len(data) != 10 || errors.Join(err, s.Close()) != nil {
		t.Errorf("at the limit: %q, %v", data, err)
	}
	if _, err := Read(dir, nil); err == nil || !strings.Contains(err.Error(), "is a folder") {
		t.Errorf("folder: %v", err)
	}
	if _, err := Read(filepath.Join(dir, "none"), nil); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("missing file: %v", err)
	}
}

func FuzzYAML(f *testing.F) {
	for _, text := range savedForms() {
		f.Add(text)
	}
	f.Add(aliasBomb())
	f.Fuzz(func(t *testing.T, text string) {
		docs, err := parse(text)
		if err != nil && !strings.HasPrefix(err.Error(), "standard input") {
			t.Fatalf("error without the file's name: %v", err)
		}
		var check func(*yaml.Node)
		check = func(n *yaml.Node) {
			if n.Kind == yaml.AliasNode || n.Kind == yaml.MappingNode && len(n.Content)%2 != 0 {
				t.Fatalf("line %d is not a plain value", n.Line)
			}
			for key := range Fields(n) {
				if key.Kind != yaml.ScalarNode || isMergeKey(key) {
					t.Fatalf("line %d is not a plain key", key.Line)
				}
			}
			for _, child := range n.Content {
				check(child)
			}
		}
		for _, doc := range docs {
			check(Clone(doc))
		}
	})
}
