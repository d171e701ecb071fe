package cli_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func want[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func wantText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("%q does not say %q", text, phrase)
		}
	}
}

// wantNoFindings allows only the advice to upgrade an old release of etcd.
func wantNoFindings(t *testing.T, args ...string) {
	t.Helper()
	for _, f := range st.RunJSON(t, 0, args...).Findings {
		if f.Code != "known-faults" {
			t.Fatalf("want no finding, got %+v", f)
		}
	}
}

func wantNoPanic(t *testing.T, logFile string) {
	t.Helper()
	if _, after, found := strings.Cut(st.ReadFile(t, logFile), "panic: "); found {
		t.Fatalf("etcd panicked: %.200s", after)
	}
}

// wantEmptyDir also accepts a directory that was never made.
func wantEmptyDir(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s holds %v: %v", dir, left, err)
	}
}
