package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestRemediesRepeatHowQuorateWasRun(t *testing.T) {
	for _, tc := range []struct {
		name, program string
		args          []string
		env           map[string]string
		output        outputFormat
		want          string
	}{
		{name: "from the path", program: "quorate", want: "quorate status"},
		{name: "by its full path", program: "/usr/bin/quorate", want: "quorate status"},
		{name: "from here", program: "./my tools/quorate", want: "'./my tools/quorate' status"},
		{name: "as a plugin", program: "/usr/bin/kubectl-quorate", want: "kubectl quorate status"},
		{name: "as a plugin, for a program", program: "/usr/bin/kubectl-quorate", output: jsonOutput, want: "kubectl quorate status"},
		{name: "by sudo", program: "./quorate", env: map[string]string{"SUDO_COMMAND": "./quorate status"}, want: "sudo ./quorate status"},
		{name: "by sudo, for a program", program: "./quorate", env: map[string]string{"SUDO_COMMAND": "./quorate status"}, output: jsonOutput, want: "quorate status"},
		{name: "in a shell of sudo's", program: "quorate", env: map[string]string{"SUDO_COMMAND": "/bin/bash"}, want: "quorate status"},
		{
			name: "by sudo, with variables", program: "quorate", want: "sudo ETCDCTL_ENDPOINTS=192.0.2.1:2379 ETCDCTL_USER=root quorate status",
			env: map[string]string{"SUDO_COMMAND": "/usr/bin/quorate status", "ETCDCTL_ENDPOINTS": "192.0.2.1:2379", "ETCDCTL_USER": "root:secret"},
		},
		{
			name: "with flags", program: "quorate",
			args: []string{"--user", "root:secret", "--timeout", "1m", "--probe-timeout", "5s", "--cacert", "my ca.crt", "--endpoints", "a:1", "--endpoints", "b:1", "-f", "x", "-f", "y"},
			want: "quorate status -f x -f y --endpoints a:1,b:1 --cacert 'my ca.crt' --user root --probe-timeout 5s",
		},
		{name: "with a password", program: "quorate", args: []string{"--user", "root", "--password", "secret"}, want: "quorate status --user root"},
	} {
		a := &app{Env: Env{Program: tc.program, Getenv: func(name string) string { return tc.env[name] }}, output: textOutput}
		if tc.output != "" {
			a.output = tc.output
		}
		target := a.target(&cobra.Command{})
		if err := target.cmd.ParseFlags(tc.args); err != nil {
			t.Fatal(err)
		}
		if got := target.invocation().Command("status"); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestAsAKubectlPlugin(t *testing.T) {
	code, help, _ := invoke(t, "/usr/bin/kubectl-quorate", "", "status", "--help")
	if code != 0 || !strings.Contains(help, "kubectl quorate status [flags]") || !strings.Contains(help, "\n  kubectl quorate status -f inventory.yaml") {
		t.Errorf("exit %d:\n%s", code, help)
	}
	if code, words, _ := invoke(t, "/usr/bin/kubectl_complete-quorate", "", "status", "--platform", ""); code != 0 || !strings.HasPrefix(words, "kubeadm\n") {
		t.Errorf("exit %d, and completed with:\n%s", code, words)
	}
}
