//go:build e2e

// Package etcdctl_test gives quorate the flags and variables that its users have
// for etcdctl.
package etcdctl_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	st.SetProbeTimeout(5 * time.Second)
	rig.Main(m)
}

// The list comes from etcdctl itself, so a flag that it gains fails this test.
func TestEveryOptionOfEtcdctlIsHonouredOrNamed(t *testing.T) {
	options := st.Spawn(t, exec.Command(st.Tool(t, "etcdctl"), "options")).Wait().Want(t, 0)
	flags := regexp.MustCompile(`(?m)^ +(?:-\w, )?--([\w-]+)`).FindAllStringSubmatch(options.Stdout+options.Stderr, -1)
	if len(flags) < 20 {
		t.Fatalf("too few options in %v", options)
	}
	help, shell := st.Run(t, "status", "--help").Want(t, 0).Stdout, st.NewShell(t)
	for _, flag := range flags {
		variable := "ETCDCTL_" + strings.ToUpper(strings.ReplaceAll(flag[1], "-", "_"))
		if strings.Contains(help, "[$"+variable+"]") || slices.Contains([]string{"debug", "hex"}, flag[1]) {
			continue
		}
		result := shell.With(variable+"=s3cret").Run("quorate status --endpoints 127.0.0.1:1").WantStderr(t, variable+" is set, but quorate does not use it")
		if strings.Contains(result.Stdout+result.Stderr, "s3cret") {
			t.Errorf("the value is shown: %v", result)
		}
	}
}

func TestHabits(t *testing.T) {
	t.Parallel()
	cp := st.Start(t, sandbox.Options{Flags: []string{"--strict-reconfig-check=false"}})
	st.Check(t, cp.Main().MoveLeaderTo(st.Context(t), "cp-1"))
	shell := st.NewShell(t).With("ETCDCTL_ENDPOINTS="+strings.TrimPrefix(cp.Main().Member("cp-1").ClientURL, "https://"), "ETCDCTL_CERT=client.crt", "ETCDCTL_KEY=client.key")
	shell.LinkClientCert(".", cp.ClientCert)

	shell.Run("quorate status").Want(t, 1)
	for _, command := range []string{
		"quorate status -w json --insecure-skip-tls-verify", "ETCDCTL_WRITE_OUT=json ETCDCTL_INSECURE_SKIP_TLS_VERIFY=true quorate status",
	} {
		var report st.Report
		shell.Run(command).Want(t, 0).WantStderr(t, "certificates are not checked").JSON(t, &report)
		if report.Clusters[0].HealthyVoters != 3 {
			t.Errorf("%s: %+v", command, report)
		}
	}
	shell.Run("ETCDCTL_INSECURE_SKIP_TLS_VERIFY=true quorate status --insecure-skip-tls-verify=false").Want(t, 1)
	shell.Run("ETCDCTL_INSECURE_SKIP_TLS_VERIFY=yes quorate status").Want(t, 1).WantStderr(t, "must be true or false")
	shell.Run("ETCDCTL_WRITE_OUT=json quorate status --cacert ca.crt -w table").Want(t, 0, "MEMBER")

	// A machine is named by its address, and the remedy that is printed works.
	address := cp.Machine("cp-3").Address
	shell.Run("quorate check destroy --cacert ca.crt "+address).Want(t, 3, "still holds a member")
	cp.Kill("cp-3")
	var report st.Report
	shell.Run("quorate status -w json --insecure-skip-tls-verify --dial-timeout 5s --command-timeout=6s").Want(t, 2).JSON(t, &report)
	remedy := report.Findings[0].Commands[0]
	if !strings.HasSuffix(remedy, " --insecure-skip-tls-verify --dial-timeout 5s --command-timeout 6s") {
		t.Fatalf("the remedy is %s", remedy)
	}
	shell.Run(strings.Replace(remedy, "cp-3", address, 1)).Want(t, 0)
	st.WantVoters(t, cp, "cp-1", "cp-2")
}

func TestUnixSockets(t *testing.T) {
	for _, scheme := range []string{"unix", "unixs"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			// A socket's file name is the name that its certificate must have.
			socket := func(machine string) string { return scheme + "://" + filepath.Join(dir, machine) }
			cp := st.New(t, sandbox.Options{Plain: scheme == "unix", Flags: []string{"--strict-reconfig-check=false"}, Configure: func(m *sandbox.Member) error {
				m.ListenClientURLs = m.ClientURL + "," + socket(m.Machine.Name)
				return nil
			}})
			if scheme == "unixs" {
				first := cp.Main().Member("cp-1")
				var err error
				first.Server, err = cp.PKI.Issue(sandbox.CertSpec{CommonName: "named", Hosts: []string{first.Machine.Address, "cp-1"}})
				st.Check(t, err)
			}
			st.Check(t, cp.Bootstrap(st.Context(t)))
			st.Check(t, cp.Main().MoveLeaderTo(st.Context(t), "cp-1"))
			run := func(endpoint string, args ...string) st.Result {
				if scheme == "unixs" {
					args = append(args, cp.ClientCert.ClientFlags()...)
				}
				return st.Run(t, append(args, "--endpoints", endpoint)...)
			}
			run(socket("cp-1"), "status").Want(t, 0, "cp-3")
			run(socket("none"), "status").Want(t, 1, "no such file")
			run(scheme+"://", "status").Want(t, 1).WantStderr(t, "lacks a path")

			// The leader's word on a dead member is read through the socket too.
			cp.Kill("cp-3")
			if result := run(socket("cp-1"), "remove", "cp-3", "--yes").Want(t, 0); strings.Contains(result.String(), "metrics") {
				t.Errorf("the leader was not heard: %v", result)
			}
			st.WantVoters(t, cp, "cp-1", "cp-2")
		})
	}
}
