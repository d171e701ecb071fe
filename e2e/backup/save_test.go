//go:build e2e

package backup_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestSaveAndPruneEveryCluster(t *testing.T) {
	inBothStores(t, func(t *testing.T, s store) {
		cp := startEtcd(t, sandbox.ClusterSpec{Name: "main"}, sandbox.ClusterSpec{Name: "main-events"})
		inventory := st.WriteInventory(t, cp, sandbox.Inventory{Present: []string{"cp-1"}})
		save := func(code int, flags ...string) report {
			t.Helper()
			return s.report(t, code, append([]string{"backup", "save", s.location, "-f", inventory}, flags...)...)
		}
		others := []string{"notes.txt", "main-20200101T000000.000Z.db", "main.db.json", "old/main-20200101T000000.000Z-00000000.db"}
		for _, name := range others {
			s.write(t, name, "not quorate's")
		}

		began, first := time.Now(), save(0, "--keep", "2").Result.Backups
		want(t, "backups", len(first), 2)
		for i, b := range first {
			var record struct {
				APIVersion string
				backup
			}
			st.Check(t, json.Unmarshal([]byte(s.read(t, b.File+".json")), &record))
			content, c := s.read(t, b.File), cp.Clusters[i]
			want(t, "the record",
				[]any{record.APIVersion, record.Cluster, record.ClusterID, record.Member, record.Revision, record.SizeBytes, record.SHA256},
				[]any{"quorate/v1", c.Name, c.ID, "cp-1", 2, len(content), fmt.Sprintf("%x", sha256.Sum256([]byte(content)))})
			if !strings.HasPrefix(record.EtcdVersion, "3.") || record.Time.Before(began) || record.Time.After(time.Now()) {
				t.Errorf("the record is of etcd %q, from %s", record.EtcdVersion, record.Time)
			}
		}
		second := save(0, "--keep", "2").Result.Backups
		wantSame(t, "what a dry run would prune", paths(save(0, "--keep", "2", "--dry-run").Result.Pruned...), paths(first...))
		s.wantOnly(t, append(first, second...), others...)

		third := save(0, "--keep", "2").Result
		wantSame(t, "pruned", paths(third.Pruned...), paths(first...))
		s.wantOnly(t, append(second, third.Backups...), others...)

		mainOnly := save(0, "--keep", "1", "--cluster", "main").Result.Backups
		kept := []backup{mainOnly[0], second[1], third.Backups[1]}
		s.wantOnly(t, kept, others...)

		// One cluster's trouble leaves the other saved, and prunes neither.
		cp.Main().Member("cp-1").Kill()
		partly := save(1, "--keep", "1").Result.Backups
		want(t, "saved", partly[0].Cluster, "main-events")
		s.wantOnly(t, append(kept, partly...), others...)

		want(t, "inspected", len(s.report(t, 0, "inspect", s.location).Result.Snapshots), 2)
		out := filepath.Join(t.TempDir(), "out")
		recovering := []string{"recover", "--yes", "--snapshot", s.location, "--out", out}
		s.run(t, recovering...).Want(t, 3, "2 histories", "--cluster")
		cp.Kill("cp-1")
		s.run(t, append(recovering, "--cluster", "main-events")...).Want(t, 0)
		wantServes(t, cp.Main(), out, "owner", "main-events")
	})
}

func TestMaxAge(t *testing.T) {
	t.Parallel()
	cp, s := startEtcd(t), inDirectory(t.TempDir())
	wantStale := func(flags ...string) {
		t.Helper()
		s.report(t, 2, append([]string{"backup", "list", s.location, "--max-age", "1h"}, flags...)...).Finding(t, "backup-stale")
	}
	s.run(t, "backup", "list", s.location).Want(t, 0, "No backups")
	wantStale()
	wantFailure(t, s.run(t, "backup", "list", s.location+"/typo", "--max-age", "1h"), "no such file")

	b := s.save(t, cp)
	s.run(t, "backup", "list", s.location, "--max-age", "1h").Want(t, 0, b.File)
	wantStale("--cluster", "events")
	record := s.read(t, b.File+".json")
	for _, shift := range []time.Duration{-2 * time.Hour, 2 * time.Hour} {
		s.write(t, b.File+".json", strings.Replace(record, b.Time.Format(time.RFC3339Nano), b.Time.Add(shift).Format(time.RFC3339Nano), 1))
		wantStale()
	}
}

func TestOnlyItsOwnerCanReadABackup(t *testing.T) {
	t.Parallel()
	s := newDirectory(t)
	b := s.save(t, startEtcd(t))
	for path, mode := range map[string]string{s.location: "drwx------", b.Path: "-rw-------", b.Path + ".json": "-rw-------"} {
		info, err := os.Stat(path)
		st.Check(t, err)
		want(t, "the mode of "+path, info.Mode().String(), mode)
	}
}

func TestOnlyACurrentMemberIsSaved(t *testing.T) {
	t.Parallel()
	cp, s := st.Start(t, sandbox.Options{Flags: []string{"--strict-reconfig-check=false"}}), newDirectory(t)
	etcd, ctx := cp.Main(), st.Context(t)
	st.Check(t, etcd.MoveLeaderTo(ctx, "cp-2"))
	alarm := func(kind pb.AlarmType) {
		t.Helper()
		_, err := pb.NewMaintenanceClient(etcd.Member("cp-2").Client().ActiveConnection()).
			Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: kind, MemberID: uint64(etcd.Member("cp-1").ID())})
		st.Check(t, err)
	}
	put(t, etcd, "owner", "old")
	st.Check(t, etcd.Member("cp-1").WaitReady(ctx))
	cp.Kill("cp-1")
	revision := put(t, etcd, "owner", "new")

	alarm(pb.AlarmType_NOSPACE)
	good := s.save(t, cp)
	want(t, "the revision", good.Revision, revision)
	alarm(pb.AlarmType_CORRUPT)
	s.run(t, s.saveArgs(cp, "--keep", "1")...).Want(t, 3, "CORRUPT", "no backup was saved", "Nothing was pruned")
	s.run(t, append([]string{"remove", "cp-1", "--yes", "--no-lock", "--backup-to", s.location}, etcd.ConnectionFlags()...)...).Want(t, 1, "CORRUPT", "without --backup-to")

	// This is the member that a cron job around etcdctl would go on saving.
	cp.Kill("cp-2", "cp-3")
	st.Check(t, etcd.Member("cp-1").Start())
	st.Eventually(t, "a refusal for lost quorum", func() error {
		result := s.run(t, s.saveArgs(cp, "--keep", "1", "--probe-timeout", "2s")...)
		if result.Code == 0 {
			t.Fatal(result)
		} else if result.Code != 4 {
			return fmt.Errorf("%v", result)
		}
		return nil
	})
	s.wantOnly(t, []backup{good})
}

func TestBackupBeforeARemoval(t *testing.T) {
	t.Parallel()
	cp, s := st.Start(t, sandbox.Options{Flags: []string{"--strict-reconfig-check=false"}}), newBucket(t)
	st.Check(t, cp.Main().MoveLeaderTo(st.Context(t), "cp-1"))
	put(t, cp.Main(), "owner", "main")
	identity, recipient := newKey(t)
	remove := func(flags ...string) []string {
		return append(append([]string{"remove", "cp-3", "--yes"}, flags...), cp.Main().ConnectionFlags()...)
	}

	wantFailure(t, s.run(t, remove("--backup-to", "s3://missing")...), "has no bucket missing", "Nothing was changed")
	wantFailure(t, s.run(t, remove("--backup-to", smallDisk(t, "4k"))...), "not enough", "No voter was removed")
	wantFailure(t, s.run(t, remove("--snapshot-dir", s.location)...), "--backup-to")
	s.run(t, remove("--backup-to", s.location, "--dry-run")...).Want(t, 0)
	st.WantVoters(t, cp, "cp-1", "cp-2", "cp-3")
	s.wantOnly(t, nil)

	saved := s.report(t, 0, remove("--backup-to", s.location, "--encrypt-to", recipient)...).Result.Backups
	st.WantVoters(t, cp, "cp-1", "cp-2")
	want(t, "backups", len(saved), 1)
	s.wantOnly(t, saved)
	s.run(t, "inspect", s.location, "--identity", identity).Want(t, 0, "cp-3")
}
