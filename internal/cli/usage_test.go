package cli

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// invoke runs the command line with an empty environment.
func invoke(t *testing.T, program, stdin string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, log strings.Builder
	code = Main(t.Context(), Env{Program: program, In: strings.NewReader(stdin), Out: &out, Err: &log, Getenv: noEnv}, args)
	return code, out.String(), log.String()
}

// TestBadInput checks that each mistake exits 1 with its cause, in text and in
// JSON, and that etcd is not so much as dialled.
func TestBadInput(t *testing.T) {
	etcd, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer etcd.Close()
	bad := filepath.Join(t.TempDir(), "bad.yaml")
	if err := os.WriteFile(bad, []byte("apiVersion: quorate/v1\nkind: ControlPlane\nmachines:\n  - {name: a, adress: 127.0.0.1}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	at := " --endpoints " + etcd.Addr().String()

	for line, cause := range map[string]string{
		"remove" + at:                      "there is no default",
		"remove --yes" + at:                "there is no default",
		"apply cp-3" + at:                  `was given "cp-3"`,
		"leave cp-3" + at:                  `was given "cp-3"`,
		"status main" + at:                 `was given "main"`,
		"check":                            "what to check",
		"check stpo cp-1" + at:             `no check "stpo"; the checks are stop, `,
		"status --endpoint 127.0.0.1:1":    "did you mean --endpoints?",
		"remove cp-1 --snapshot-dir=" + at: "--snapshot-dir is empty",
		"join --name a --address ::1 --write /no/such/file" + at: "--write: /no/such",
		"check stpo cp-1":                            `no check "stpo"`,
		"check stop" + at:                            "machines or --zone",
		"check stop cp-1 --zone a" + at:              "not both",
		"check destroy" + at:                         "there is no default",
		"controller":                                 "--platform must be",
		"controller --platform k3s -l a=b":           "needs --platform cluster-api",
		"controller --platform k3s --dead-after 0s":  "above zero",
		"controller --platform k3s -f " + bad:        "does not apply",
		"controller --platform cluster-api -l a=b=c": "--selector",
		"status --platform cluster-api" + at:         "--endpoints cannot apply",
		"status --workload-cluster prod" + at:        "needs --platform cluster-api",
		"remvoe cp-1":                                "unknown command",
		"remove cp-1 --force" + at:                   "unknown flag",
		"remove cp-1 --min-tolerance=-1" + at:        "negative",
		"status --timeout 0s" + at:                   "above zero",
		"status --file=" + at:                        "empty",
		"status --endpoints ftp://127.0.0.1:1":       "not a URL",
		"status --cacert /no/such.crt" + at:          "/no/such.crt",
		"status --cert " + bad + at:                  "go together",
		"apply" + at:                                 "no inventory",
		"apply --yes -f " + bad + at:                 `bad.yaml:4: unknown field "adress"`,
		"apply --yes -f /no/such.yaml" + at:          "/no/such.yaml",
		"apply --yes -f -" + at:                      "empty",
		"join --yes" + at:                            "--name",
		"join --yes --name a,b --address ::1" + at:   "not a name",
		"join --yes --name a" + at:                   "--address",
		"join --name a --peer-url ::1:2380" + at:     "not a URL",
		"join --name a --format toml" + at:           "env, flags or yaml",
		"demo nope":                                  "stale-members",
	} {
		code, stdout, stderr := invoke(t, "quorate", "", strings.Fields(line)...)
		if code != 1 || stdout != "" || !strings.Contains(stderr, cause) {
			t.Errorf("%s: exit %d, printed %q and %q; want exit 1 and %q", line, code, stdout, stderr, cause)
		}
		var doc struct{ Outcome, Error string }
		code, stdout, _ = invoke(t, "quorate", "", append(strings.Fields(line), "-o", "json")...)
		if err := json.Unmarshal([]byte(stdout), &doc); err != nil || code != 1 || doc.Outcome != "error" || !strings.Contains(doc.Error, cause) {
			t.Errorf("%s -o json: exit %d, printed %q (%v)", line, code, stdout, err)
		}
	}

	// A connection would have been queued long ago.
	if err := etcd.SetDeadline(time.Now().Add(10 * time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	if _, err := etcd.Accept(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("etcd was dialled (%v)", err)
	}
}
