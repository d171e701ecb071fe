package cli

import (
	"strings"
	"testing"
)

func TestVersionFlag(t *testing.T) {
	if code, text, _ := invoke(t, "quorate", "", "--version"); code != 0 || !strings.HasPrefix(text, "quorate version ") {
		t.Errorf("--version: exit %d, printed %q", code, text)
	}
	_, want, _ := invoke(t, "quorate", "", "version", "-o", "json")
	if code, got, _ := invoke(t, "quorate", "", "--version", "-o", "json"); code != 0 || got != want || !strings.Contains(got, `"etcdClient"`) {
		t.Errorf("--version -o json: exit %d, printed %s; want %s", code, got, want)
	}
}
