//go:build e2e

// Package kubeadm_test runs quorate on control planes that kubeadm laid out.
package kubeadm_test

import (
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	sandboxtest.SetProbeTimeout(5 * time.Second)
	rig.Main(m)
}
