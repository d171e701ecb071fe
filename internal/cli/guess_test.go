package cli

import (
	"strings"
	"testing"
)

func TestGuessedCommandsPointToTheRightOne(t *testing.T) {
	for line, want := range map[string]string{
		"restore backup.db":                    "quorate recover --snapshot FILE",
		"health":                               "quorate status",
		"endpoint health":                      "quorate status",
		"member list":                          "quorate status",
		"member remove 8e9e05c52164694d":       "quorate remove MEMBER",
		"--endpoints 127.0.0.1:1 member add a": "quorate join --name",
	} {
		code, stdout, stderr := invoke(t, "quorate", "", strings.Fields(line)...)
		if code != 1 || stdout != "" || !strings.Contains(stderr, "unknown command") || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d, printed %q and %q; want exit 1 and %q", line, code, stdout, stderr, want)
		}
	}
	for guess, instead := range guesses {
		if parseOnly(strings.Fields(guess)) == nil {
			t.Errorf("%s is a real command", guess)
		}
		if err := parseOnly(strings.Fields(instead)); err != nil {
			t.Errorf("%s points to %s: %v", guess, instead, err)
		}
	}
}
