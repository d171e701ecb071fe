//go:build e2e

// Package kubeadm_test runs quorate on control planes that kubeadm laid out.
package kubeadm_test

import (
	"os"
	"slices"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/rig"
)

func TestMain(m *testing.M) {
	// On a busy machine a live member can miss the default.
	if err := os.Setenv("QUORATE_PROBE_TIMEOUT", "5s"); err != nil {
		panic(err)
	}
	rig.Main(m)
}

func wantVoters(t *testing.T, r *rig.Rig, want ...string) {
	t.Helper()
	if got := r.Voters(); !slices.Equal(got, want) {
		t.Fatalf("the voters are %v, want %v", got, want)
	}
}

// fromWorkstation adds the flags that reach a rig from outside its machines.
func fromWorkstation(r *rig.Rig, args ...string) []string {
	cert := r.Machine("cp-1").EtcdCert()
	return append(args, "--platform", "kubeadm", "--kubeconfig", r.Kubeconfig,
		"--cacert", cert.CAFile, "--cert", cert.CertFile, "--key", cert.KeyFile)
}
