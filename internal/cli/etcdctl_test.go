package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func TestTheLongestTimeoutGivenCounts(t *testing.T) {
	for _, tc := range []struct {
		args string
		env  map[string]string
		want time.Duration
	}{
		{want: 2 * time.Second},
		{args: "--dial-timeout 1s", want: time.Second},
		{args: "--dial-timeout 3s --command-timeout 9s", want: 9 * time.Second},
		{args: "--probe-timeout 7s --command-timeout 1s", want: 7 * time.Second},
		{args: "--probe-timeout 1s", env: map[string]string{"ETCDCTL_COMMAND_TIMEOUT": "1m"}, want: time.Second},
		{env: map[string]string{"ETCDCTL_DIAL_TIMEOUT": "4s", "QUORATE_PROBE_TIMEOUT": "3s"}, want: 4 * time.Second},
		{env: map[string]string{"ETCDCTL_COMMAND_TIMEOUT": "1m"}, want: time.Minute},
	} {
		a := &app{Env: Env{Getenv: func(name string) string { return tc.env[name] }}}
		target := a.target(&cobra.Command{})
		if err := target.cmd.ParseFlags(strings.Fields(tc.args)); err != nil {
			t.Fatal(err)
		}
		if err := target.checkFlags(); err != nil || target.probeTimeout != tc.want {
			t.Errorf("%q with %v: got %s, %v; want %s", tc.args, tc.env, target.probeTimeout, err, tc.want)
		}
	}
}
