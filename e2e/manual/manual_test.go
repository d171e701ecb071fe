package manual

import (
	"slices"
	"strings"
	"testing"
)

func TestPageFindsExamplesByHeading(t *testing.T) {
	page := Open(t, map[string]string{"cp-1": "a", "cp-10": "b"}).parse("page.md", strings.ReplaceAll(`# Prose alone
## Scale cp-1
Run 'quorate plan' first.
| Where | 'quorate status' |
|---|---|
| On a host | 'sudo quorate status cp-1' |
'''yaml
# not a heading
name: cp-10
'''
'''sh
# not a command
one \
  cp-1 &&
two

three   # why
'''
`, "'", "`"))

	examples := page["Scale cp-1"]
	if len(page) != 1 || len(examples) != 3 {
		t.Fatalf("the examples are %q", page)
	}
	if got := examples[1]; got != (example{"yaml", "# not a heading\nname: b\n"}) {
		t.Errorf("the block is %q", got)
	}
	want := []string{"sudo quorate status a", "one \\\n  a &&\ntwo", "three   # why"}
	if got := commandLines(examples); !slices.Equal(got, want) {
		t.Errorf("the commands are %q, want %q", got, want)
	}
}
