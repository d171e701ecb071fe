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
// of the phrases on either stream.
func (r Result) Want(t testing.TB, code int, phrases ...string) Result {
	t.Helper()
	if r.Code != code {
		t.Fatalf("want exit %d from %v", code, r)
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.Stdout, phrase) && !strings.Contains(r.Stderr, phrase) {
			t.Fatalf("want %q from %v", phrase, r)
		}
	}
	return r
}

// JSON decodes standard output, which must be one document, into v.
func (r Result) JSON(t testing.TB, v any) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), v); err != nil {
		t.Fatalf("%v in the output of %v", err, r)
	}
}
