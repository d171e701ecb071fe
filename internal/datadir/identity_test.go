package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/pkg/v3/pbutil"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
)

var testIdentity = Identity{ClusterID: 0xcdf818194e3a8c32, MemberID: 0x8e9e05c52164694d}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// createLog starts a log with etcd's own writer, which holds it locked.
func createLog(t *testing.T, dir string, id Identity) *wal.WAL {
	t.Helper()
	md := &etcdserverpb.Metadata{NodeID: new(uint64(id.MemberID)), ClusterID: new(uint64(id.ClusterID))}
	w, err := wal.Create(zap.NewNop(), dir, pbutil.MustMarshalMessage(md))
	must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func TestReadIdentity(t *testing.T) {
	dir := t.TempDir()
	for _, empty := range []string{dir, filepath.Join(dir, "missing")} {
		if _, err := ReadIdentity(empty); !errors.Is(err, ErrNoData) {
			t.Errorf("%s: got %v, want ErrNoData", empty, err)
		}
	}
	walDir := datadir.ToWALDir(dir)
	createLog(t, walDir, testIdentity)
	for _, held := range []string{dir, walDir} {
		if got, err := ReadIdentity(held); err != nil || got != testIdentity {
			t.Errorf("%s: got %v, %v; want %v", held, got, err, testIdentity)
		}
	}
	must(t, os.WriteFile(filepath.Join(walDir, "0000000000000001-0000000000000001.wal"), []byte("not a log"), 0o600))
	if _, err := ReadIdentity(dir); err == nil || errors.Is(err, ErrNoData) {
		t.Errorf("a damaged log gave %v; it must not pass for an empty directory", err)
	}
}
