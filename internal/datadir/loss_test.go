package datadir

import (
	"fmt"
	"os"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/storage/datadir"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func wantWarning(t *testing.T, s *Source, text string) {
	t.Helper()
	var all string
	for _, w := range plan(t, s).Warnings {
		all += fmt.Sprintln(w.Code, w.Message)
	}
	if !strings.Contains(all, text) {
		t.Errorf("the warnings are %q, want %q", all, text)
	}
}

func TestReplaysOntoADatabaseFromBeforeTheSnapshot(t *testing.T) {
	ctx := sandboxtest.Context(t)
	only := sandboxtest.Start(t, sandbox.Options{Machines: sandbox.Machines(1), Flags: []string{"--snapshot-count=10"}}).Main().Member("cp-1")
	dbPath := datadir.ToBackendFileName(only.DataDir)
	only.Stop()
	old, err := os.ReadFile(dbPath)
	must(t, err)
	must(t, only.Restart(ctx))
	for i := range 100 {
		_, err := only.Client().Put(ctx, fmt.Sprint("key-", i), "")
		must(t, err)
	}
	only.Stop()
	must(t, os.WriteFile(dbPath, old, 0o600))

	bare, err := OpenSnapshot(ctx, dbPath, SnapshotOptions{Bare: true})
	must(t, err)
	wantWarning(t, bare, "of which 100 are writes")
	bare.Close()

	s := open(t, only.DataDir)
	wantWarning(t, s, "source-behind")
	out, _ := rebuild(t, s)
	must(t, only.StartFrom(out))
	must(t, only.WaitReady(ctx))
	reply, err := only.Client().Get(ctx, "key-", clientv3.WithPrefix(), clientv3.WithCountOnly())
	must(t, err)
	if reply.Count != 100 {
		t.Errorf("%d of 100 keys are there", reply.Count)
	}
}

func TestSaysWhatTheDatabaseAloneLoses(t *testing.T) {
	t.Run("the log's first file was purged", func(t *testing.T) {
		dir := stage(t, "3.6.0", func(l script) { puts(100, strings.Repeat("v", 10<<10))(l); l.snapshot(2, 90); l.commit(2, 101) })
		must(t, os.Remove(logPaths(t, dir)[0]))
		wantRefusal(t, dir, ErrMismatch, "at least 100 entries are lost, from entry 2 on")
	})
	t.Run("the entries before a leader's snapshot were abandoned", func(t *testing.T) {
		dir := stage(t, "3.6.0", func(l script) { puts(5, "")(l); l.snapshot(3, 4); l.commit(3, 4); l.put(3, 5, "after", "") })
		wantRefusal(t, dir, ErrMismatch, "at least 4 entries are lost")
	})
	t.Run("a record is damaged", func(t *testing.T) {
		dir := stage(t, "3.6.0", puts(20, strings.Repeat("v", 2000)))
		edit(t, logPaths(t, dir)[0], func(b []byte) []byte { b[frames(b)[12]+100] ^= 1; return b })
		wantRefusal(t, dir, ErrDamaged, "at least 7 entries are lost")
	})
}
