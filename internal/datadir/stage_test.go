package datadir

import (
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"

	"github.com/quorate-etcd/quorate/internal/membership"
)

func examined(t *testing.T, p Place) membership.Disk {
	t.Helper()
	disk, err := p.Examine(t.Context())
	must(t, err)
	return disk
}

// restage stages a recovery of the place's own data, under a record that has seen origin.
func restage(t *testing.T, p Place, origin membership.Stamp) Result {
	t.Helper()
	source, err := OpenDirectory(t.Context(), p.DataDir, p.WALDir)
	must(t, err)
	defer source.Close()
	record := membership.RebuildRecord{Version: membership.RebuildRecordVersion, Origin: origin, PeerURLs: []string{"http://192.0.2.9:2380"}}
	plan, err := p.Stage(t.Context(), source, Options{Name: "a", Bump: 1}, record)
	must(t, err)
	result, err := plan.Run(t.Context(), func(string) {})
	must(t, err)
	return result
}

func TestEveryStateOfAnInstallShowsTheNewData(t *testing.T) {
	for name, ownLogDir := range map[string]bool{"usual": false, "--wal-dir": true} {
		t.Run(name, func(t *testing.T) {
			p, aside := Place{DataDir: stage(t, "3.6.0", puts(3, "v"))}, t.TempDir()
			moves := []string{datadir.ToMemberDir(p.DataDir)}
			if ownLogDir {
				p.WALDir = filepath.Join(t.TempDir(), "log")
				must(t, os.Rename(datadir.ToWALDir(p.DataDir), p.WALDir))
				moves = append(moves, p.WALDir)
			}
			made := restage(t, p, examined(t, p).Stamp)
			wantNew := func(when string, staged bool) {
				t.Helper()
				if d := examined(t, p); d.ClusterID != made.ClusterID || d.Staged != staged || d.Record == nil || d.Grown || !d.HasData() || d.Damage != "" {
					t.Fatalf("%s, it holds %+v", when, d)
				}
			}
			wantNew("once staged", true)
			if p.Install() == nil {
				t.Fatal("it was installed over the old data")
			}
			for _, path := range moves {
				must(t, os.Rename(path, filepath.Join(aside, filepath.Base(path))))
				wantNew("without "+path, true)
			}
			must(t, p.Install())
			wantNew("once installed", false)
			if got := contents(t, p.DataDir); got["key-2"] != "v" {
				t.Errorf("the keys are %v", got)
			}
			must(t, p.DropRecord())
			if examined(t, p).Record != nil {
				t.Error("the record is still there")
			}
		})
	}
}

func TestStagedDataGivesWayToLaterWrites(t *testing.T) {
	p := Place{DataDir: stage(t, "3.6.0", puts(3, "v"))}
	now := examined(t, p).Stamp
	earlier := now
	earlier.Last.Index--
	restage(t, p, earlier)
	if d := examined(t, p); d.Stamp != now || d.Staged {
		t.Fatalf("it holds %+v", d)
	}
	must(t, p.Unstage())
	if entries, _ := os.ReadDir(p.DataDir); len(entries) != 1 || examined(t, p).Stamp != now {
		t.Errorf("what is left is %v", entries)
	}
}

func TestADatabaseWithoutALogHasDataUnlessItIsBlank(t *testing.T) {
	for _, tc := range []struct {
		name    string
		lacks   []backend.Bucket
		hasData bool
	}{
		{"whole", nil, true},
		{"its keys are lost", []backend.Bucket{schema.Key}, true},
		{"blank", []backend.Bucket{schema.Key, schema.Meta}, false},
	} {
		p := Place{DataDir: stage(t, "3.6.0", puts(1, "v"))}
		must(t, os.RemoveAll(datadir.ToWALDir(p.DataDir)))
		must(t, withBackend(datadir.ToBackendFileName(p.DataDir), func(be backend.Backend) error {
			tx := be.BatchTx()
			tx.LockOutsideApply()
			defer tx.Unlock()
			for _, bucket := range tc.lacks {
				tx.UnsafeDeleteBucket(bucket)
			}
			return nil
		}))
		if disk := examined(t, p); disk.HasData() != tc.hasData {
			t.Errorf("%s: HasData is %t for %+v", tc.name, !tc.hasData, disk)
		}
	}
}

func TestARecordThatIsNotUnderstoodIsAnError(t *testing.T) {
	for _, text := range []string{"", "{", `{"version":2}`, "null", `{"version":1,"clusterID":7.5}`} {
		p := Place{DataDir: stage(t, "3.6.0", puts(1, "v"))}
		must(t, os.WriteFile(recordPath(p.DataDir), []byte(text), 0o600))
		if _, err := p.Examine(t.Context()); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
