package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const subjectVariable = "MUTATE_TEST_SUBJECT"

// TestSubject stands in for the tests of a mutated package, with a subtest for
// each word of subjectVariable.
func TestSubject(t *testing.T) {
	words := strings.Fields(os.Getenv(subjectVariable))
	if len(words) == 0 {
		t.Skip("TestOnlyAnAssertionCatches runs this")
	}
	for _, word := range words {
		t.Run(word, func(t *testing.T) {
			switch word {
			case "asserts":
				t.Error("wrong")
			case "panics":
				panic("nil")
			case "panics-aside":
				go panic("nil")
				time.Sleep(time.Hour)
			case "panics-in-rapid":
				rapid.Check(t, func(*rapid.T) { panic("nil") })
			case "hangs":
				time.Sleep(time.Hour)
			}
		})
	}
}

func TestOnlyAnAssertionCatches(t *testing.T) {
	for subject, want := range map[string]verdict{
		"passes":                      {},
		"passes asserts panics":       {failed: "TestSubject/asserts"},
		"panics passes":               {crashed: []string{"TestSubject/panics"}},
		"panics-in-rapid":             {crashed: []string{"TestSubject/panics-in-rapid"}},
		"hangs asserts":               {failed: "TestSubject/asserts", crashed: []string{"TestSubject/hangs"}},
		"panics panics-aside asserts": {failed: "TestSubject/asserts", crashed: []string{"TestSubject/panics", "TestSubject/panics-aside"}},
	} {
		var got verdict
		err := got.gather(stage{run: "TestSubject"}, 2*time.Second, func(args ...string) *exec.Cmd {
			cmd := exec.Command(os.Args[0], append(args, "-rapid.nofailfile")...)
			cmd.Env = append(os.Environ(), subjectVariable+"="+subject)
			return cmd
		})
		if err != nil || got.failed != want.failed || !slices.Equal(got.crashed, want.crashed) {
			t.Errorf("%s: got %+v, %v; want %+v", subject, got, err, want)
		}
	}
}

func TestUnknownMutantIsNotBuilt(t *testing.T) {
	if err := run(t.Context(), []string{"Rule 0"}, "unwritten"); err == nil || !strings.Contains(err.Error(), `no check named "Rule 0"`) {
		t.Errorf("got %v", err)
	}
}
