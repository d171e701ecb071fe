package sandboxtest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

// Result is how a program ended.
type Result struct {
	Args []string
	// Code is the exit code, or -1 after a fatal signal.
	Code           int
	Stdout, Stderr string
	Elapsed        time.Duration
}

func (r Result) String() string {
	return fmt.Sprintf("%s\nexit %d after %v\nstdout:\n%s\nstderr:\n%s",
		strings.Join(r.Args, " "), r.Code, r.Elapsed.Round(time.Millisecond), r.Stdout, r.Stderr)
}

// Want ends the test unless the program exited with this code and printed each
// of the phrases on standard output.
func (r Result) Want(t testing.TB, code int, phrases ...string) Result {
	t.Helper()
	if r.Code != code {
		t.Fatalf("want exit %d from %v", code, r)
	}
	r.wantIn(t, "stdout", r.Stdout, phrases)
	return r
}

// WantStderr ends the test unless the program printed each of the phrases on standard error.
func (r Result) WantStderr(t testing.TB, phrases ...string) Result {
	t.Helper()
	r.wantIn(t, "stderr", r.Stderr, phrases)
	return r
}

func (r Result) wantIn(t testing.TB, stream, text string, phrases []string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("want %q on %s from %v", phrase, stream, r)
		}
	}
}

// JSON decodes standard output, which must be one document, into v.
func (r Result) JSON(t testing.TB, v any) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), v); err != nil {
		t.Fatalf("%v in the output of %v", err, r)
	}
}
