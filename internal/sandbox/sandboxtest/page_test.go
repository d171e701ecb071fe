package sandboxtest

import (
	"slices"
	"strings"
	"testing"
)

func TestPageFindsExamplesByHeading(t *testing.T) {
	page := parsePage(t, "page.md", strings.ReplaceAll(`# Prose alone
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
`, "'", "`"), map[string]string{"cp-1": "a", "cp-10": "b"})

	if got := page.Headings(); !slices.Equal(got, []string{"Scale cp-1"}) {
		t.Errorf("the headings are %q", got)
	}
	if got := page.Block("Scale cp-1", "yaml"); got != "# not a heading\nname: b\n" {
		t.Errorf("the block is %q", got)
	}
	want := []string{"sudo quorate status a", "one \\\n  a &&\ntwo", "three   # why"}
	if got := page.Commands("Scale cp-1", len(want)); !slices.Equal(got, want) {
		t.Errorf("the commands are %q, want %q", got, want)
	}
}
