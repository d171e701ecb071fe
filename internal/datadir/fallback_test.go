package datadir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestReplayByABinary(t *testing.T) {
	etcd := sandboxtest.Launcher(t)
	for _, setting := range etcd.Env {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	s := open(t, stage(t, "3.0.0", func(l script) {
		l.request(2, 2, &pb.InternalRaftRequest{LeaseGrant: &pb.LeaseGrantRequest{ID: 7, TTL: 1}})
		l.request(2, 3, &pb.InternalRaftRequest{Put: &pb.PutRequest{Key: []byte("leased"), Lease: 7}})
		l.put(2, 4, "a", "overwritten")
		l.put(3, 4, "b", "kept")
	}))
	t.Setenv("ETCD_WAL_DIR", s.log.dir())
	before := fingerprint(t, s.Path)
	opts := Options{Out: filepath.Join(t.TempDir(), "new"), Bump: 1, EtcdBinary: etcd.Path}
	p, err := s.Plan(t.Context(), opts)
	must(t, err)
	result, err := p.Run(sandboxtest.Context(t), func(string) {})
	must(t, err)
	if diff := cmp.Diff(map[string]string{"leased": "", "b": "kept"}, contents(t, p.Out)); diff != "" {
		t.Error(diff)
	}
	if got := open(t, p.Out); len(got.Members) != 1 || got.Name != "a" || got.Identity != result.Identity {
		t.Errorf("the throwaway cluster shows through: %+v", got.State)
	}
	if len(p.Warnings) > 0 || fingerprint(t, s.Path) != before {
		t.Errorf("warnings are left (%v), or the source was modified", p.Warnings)
	}
}

func TestUnfitBinaries(t *testing.T) {
	s := open(t, stage(t, "3.6.0", puts(1, "")))
	for want, body := range map[string]string{
		"is not etcd":      "echo etcdctl version: 3.6.0",
		"is etcd 3.5, but": "echo etcd Version: 3.5.21",
		"out of luck":      `[ "$1" = --version ] && echo etcd Version: 3.6.1 && exit; echo out of luck; exit 1`,
	} {
		binary, parent := filepath.Join(t.TempDir(), "etcd"), t.TempDir()
		must(t, os.WriteFile(binary, []byte("#!/bin/sh\n"+body), 0o700))
		p, err := s.Plan(t.Context(), Options{Out: filepath.Join(parent, "new"), Bump: 1, EtcdBinary: binary})
		if err == nil {
			_, err = p.Run(t.Context(), func(string) {})
		}
		wantError(t, err, nil, want)
		if left, _ := os.ReadDir(parent); len(left) > 0 {
			t.Errorf("%s: left %v", want, left)
		}
	}
}
