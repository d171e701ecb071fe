package layout_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

var (
	joining          = []membership.Setting{{Flag: "name", Value: "cp-3"}, {Flag: "initial-cluster", Value: "a=http://[::1]:2380"}}
	env, flags, yaml = layout.Editor(layout.EditEnvironmentFile), layout.Editor(layout.EditFlags), layout.Editor(layout.EditEtcdConfig)
)

func TestEditsKeepEverythingElse(t *testing.T) {
	const (
		variable = "ETCD_INITIAL_CLUSTER='a=http://[::1]:2380'"
		flag     = "--initial-cluster='a=http://[::1]:2380'"
		key      = `initial-cluster: "a=http://[::1]:2380"`
	)
	for _, tc := range []struct {
		name       string
		editor     layout.Editor
		text, want string
	}{
		{"env: in place", env, "# caf\xe9\n[Member]\nETCD_NAME=\"old\"\n\n#ETCD_INITIAL_CLUSTER=x\nETCD_KEY_FILE=/k",
			"# caf\xe9\n[Member]\nETCD_NAME=cp-3\n\n#ETCD_INITIAL_CLUSTER=x\nETCD_KEY_FILE=/k\n" + variable + "\n"},
		{"env: only comments", env, "## it's all\n", "## it's all\nETCD_NAME=cp-3\n" + variable + "\n"},
		{"env: exported, CRLF, a mark", env, "\ufeffexport ETCD_NAME=old # ours\r\n", "# ours\r\nexport ETCD_NAME=cp-3\r\nexport " + variable + "\r\n"},
		{"env: repeated and continued", env, "ETCD_NAME=a\nETCD_INITIAL_CLUSTER=\"a=x,\nb=y\"\nA=1\nETCD_NAME=b\\\nc\n",
			"ETCD_NAME=cp-3\n" + variable + "\nA=1\nETCD_NAME=cp-3\n"},
		{"env: inside another value", env, "NOTE='\nETCD_NAME=x\n'\nB=it's\\\n", "NOTE='\nETCD_NAME=x\n'\nB=it's\\\n\nETCD_NAME=cp-3\n" + variable + "\n"},
		{"flags: one line", flags, "--name old --key-file='/a b' --client-cert-auth\n", "--name=cp-3 --key-file='/a b' --client-cert-auth " + flag + "\n"},
		{"flags: continued", flags, "# ours\n-name=old \\\n  --key-file /k\n", "# ours\n--name=cp-3 \\\n  --key-file /k \\\n  " + flag + "\n"},
		{"flags: one a line", flags, "--quota-backend-bytes -1\n--initial-cluster=x\n", "--quota-backend-bytes -1\n" + flag + "\n--name=cp-3\n"},
		{"flags: only comments", flags, "# none\n", "# none\n--name=cp-3 " + flag + "\n"},
		{"yaml: in place", yaml, "# ours\nname:   'old' # this one\n\npeer-transport-security:\n    name:  x\nforce-new-cluster: false\ndiscovery:\n",
			"# ours\nname: \"cp-3\" # this one\n\npeer-transport-security:\n    name:  x\nforce-new-cluster: false\ndiscovery:\n" + key + "\n"},
		{"yaml: folded, empty", yaml, "---\r\ninitial-cluster: >-\r\n  a=x,\r\n  b=y\r\n\r\n# who\r\nname:\r\n", "---\r\n" + key + "\r\n\r\n# who\r\nname: \"cp-3\"\r\n"},
		{"yaml: only comments", yaml, "---\n# none\n", "---\n# none\nname: \"cp-3\"\n" + key + "\n"},
	} {
		got, err := tc.editor.Edit(tc.text, joining)
		if diff := cmp.Diff(tc.want, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", tc.name, err, diff)
		}
		if again, err := tc.editor.Edit(got, joining); again != got {
			t.Errorf("%s: a second edit gives %q, %v", tc.name, again, err)
		}
	}
}

func TestEditsThatAreRefused(t *testing.T) {
	for _, tc := range []struct {
		editor     layout.Editor
		text, want string
	}{
		{env, "# etcd\nname: a\n", "line 2 is written in another format"},
		{env, "--name=a\n", "another format"},
		{env, "[Service]\nEnvironment=ETCD_NAME=a\n", "another format"},
		{env, "127.0.0.1 localhost\n", "another format"},
		{env, "A=1\nB=\"x\n", "line 2 is never closed"},
		{env, "E\x00T\x00", "not UTF-8"},
		{env, "ETCD_NAME=a ETCD_KEY_FILE=/k\n", "on a separate line"},
		{env, "DAEMON_ARGS=\"--name a\"\n", "DAEMON_ARGS on line 1 has --name"},
		{env, "ETCD_CONFIG_FILE=/etc/etcd.yml\n", "reads only /etc/etcd.yml"},
		{env, "ETCD_FORCE_NEW_CLUSTER=true\n", "a separate cluster"},
		{env, "ETCD_DISCOVERY_SRV=example.org\n", "discovery-srv"},
		{flags, "ETCD_NAME=a\n", "another format"},
		{flags, "--name='a\n", "never closed"},
		{flags, "--force-new-cluster\n", "a separate cluster"},
		{yaml, "ETCD_NAME=a\n", "another format"},
		{yaml, "kind: Pod\n", "Kubernetes manifest"},
		{yaml, `{"name": "a", "data-dir": "/d"}`, "line by line"},
		{yaml, "name: &n a\ndata-dir: *n\n", "line by line"},
	} {
		if _, err := tc.editor.Edit(tc.text, joining); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%q: got %v, want %q", tc.text, err, tc.want)
		}
	}
}

func FuzzEdits(f *testing.F) {
	f.Add("export ETCD_NAME='a b' # c\nETCD_KEY_FILE=\"k\\\n\"\n")
	f.Add("name: a # b\nkey-file: >\n  k\n")
	f.Add("--name a \\\n --key-file='k'\n")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = flags.Edit(text, joining)
		_, _ = yaml.Edit(text, joining)
		edited, err := env.Edit(text, joining)
		if err != nil {
			return
		}
		want := layout.ReadEnvironmentFile(document.File{Data: []byte(strings.TrimPrefix(text, "\ufeff") + "\n")})
		for _, s := range joining {
			want[s.Flag] = s.Value
		}
		if diff := cmp.Diff(want, layout.ReadEnvironmentFile(document.File{Data: []byte(edited)})); diff != "" {
			t.Error(diff)
		}
	})
}
