package datadir

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/pkg/v3/pbutil"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// These fixtures stage the logs that a real cluster leaves only by chance.

func TestMain(m *testing.M) {
	sandboxtest.Init()
	wal.SegmentSizeBytes = 256 << 10
	if source := os.Getenv(victimEnv); source != "" {
		beVictim(source)
	}
	os.Exit(m.Run())
}

// stage makes the directory of member a, of a, b and c, whose database has
// applied entry 1 and whose log goes on as write says.
func stage(t *testing.T, version string, write func(l script)) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "old")
	must(t, os.MkdirAll(datadir.ToSnapDir(dir), 0o700))
	var voters []Member
	for i, name := range []string{"a", "b", "c"} {
		voters = append(voters, Member{Name: name, PeerURLs: []string{fmt.Sprintf("http://192.0.2.%d:2380", i+1)}})
	}
	must(t, withBackend(datadir.ToBackendFileName(dir), func(be backend.Backend) error {
		put(be, schema.Cluster, schema.ClusterClusterVersionKeyName, []byte(version))
		must(t, mvcc.NewStore(nil, be, &lease.FakeLessor{}, mvcc.StoreConfig{}).Close())
		_, err := bootstrap(dir, be, voters, func(w *wal.WAL) error {
			w.SetUnsafeNoFsync()
			write(script{t, w, be})
			return nil
		})
		return err
	}))
	return dir
}

func put(be backend.Backend, bucket backend.Bucket, key, value []byte) {
	tx := be.BatchTx()
	tx.LockOutsideApply()
	defer tx.Unlock()
	tx.UnsafeCreateBucket(bucket)
	tx.UnsafePut(bucket, key, value)
}

type script struct {
	t *testing.T
	*wal.WAL
	be backend.Backend
}

func (s script) request(term, index uint64, r *pb.InternalRaftRequest) {
	r.Header = &pb.RequestHeader{ID: index}
	must(s.t, s.Save(&raftpb.HardState{}, []*raftpb.Entry{{Term: &term, Index: &index, Data: pbutil.MustMarshalMessage(r)}}))
}

func (s script) put(term, index uint64, key, value string) {
	s.request(term, index, &pb.InternalRaftRequest{Put: &pb.PutRequest{Key: []byte(key), Value: []byte(value)}})
}

func (s script) commit(term, index uint64) {
	must(s.t, s.Save(&raftpb.HardState{Term: &term, Commit: &index}, nil))
}

// applied says that the database has come this far.
func (s script) applied(term, index uint64) {
	tx := s.be.BatchTx()
	tx.LockOutsideApply()
	defer tx.Unlock()
	schema.UnsafeUpdateConsistentIndexForce(tx, index, term)
}

// puts writes entries 2 to n+1, each with a key of its own, and commits none.
func puts(n int, value string) func(script) {
	return func(l script) {
		for i := range n {
			l.put(2, uint64(i+2), fmt.Sprint("key-", i), value)
		}
	}
}

func open(t *testing.T, dir string) *Source {
	t.Helper()
	s, err := OpenDirectory(t.Context(), dir, "")
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func plan(t *testing.T, s *Source) *Plan {
	t.Helper()
	p, err := s.Plan(t.Context(), Options{Out: filepath.Join(t.TempDir(), "new"), Bump: DefaultBump})
	must(t, err)
	return p
}

// rebuild recovers a source, which it checks to be unchanged, and closes it.
func rebuild(t *testing.T, s *Source) (string, Result) {
	t.Helper()
	defer s.Close()
	before := fingerprint(t, s.Path)
	p := plan(t, s)
	result, err := p.Run(t.Context(), func(string) {})
	must(t, err)
	if fingerprint(t, s.Path) != before {
		t.Error("the source was modified")
	}
	return p.Out, result
}

// contents reads the keys of a directory's database.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, withBackend(datadir.ToBackendFileName(dir), func(be backend.Backend) error {
		kv := mvcc.NewStore(nil, be, &lease.FakeLessor{}, mvcc.StoreConfig{})
		defer kv.Close()
		r, err := kv.Range(t.Context(), []byte{0}, []byte{}, mvcc.RangeOptions{})
		for i := range r.KVs {
			all[string(r.KVs[i].Key)] = string(r.KVs[i].Value)
		}
		return err
	}))
	return all
}

// fingerprint covers the names, modes, times and contents of a tree.
func fingerprint(t *testing.T, root string) string {
	t.Helper()
	h := sha256.New()
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		fmt.Fprintln(h, path, info.Mode(), info.ModTime())
		if info.IsDir() {
			return nil
		}
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = io.Copy(h, f)
		return err
	}))
	return string(h.Sum(nil))
}

func logPaths(t *testing.T, dir string) []string {
	t.Helper()
	files, err := logFiles(datadir.ToWALDir(dir))
	must(t, err)
	return files
}

// edit rewrites a file.
func edit(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(data), 0o600))
}
