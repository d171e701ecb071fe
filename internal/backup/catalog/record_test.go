package catalog

import (
	"strings"
	"testing"
)

const (
	storedFile = "main-20260301T060000.000Z-5f3a9c01.db.age"
	// stored is the released format.
	stored = `{
  "apiVersion": "quorate/v1",
  "kind": "Backup",
  "cluster": "main",
  "clusterID": "cdf818194e3a8c32",
  "generation": 2,
  "revision": 9007199254740993,
  "raftIndex": 70,
  "member": "cp-1",
  "etcdVersion": "3.6.17",
  "time": "2026-03-01T06:00:00Z",
  "file": "main-20260301T060000.000Z-5f3a9c01.db.age",
  "sizeBytes": 20712,
  "sha256": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
  "encryptedTo": [
    "age1example"
  ]
}
`
)

func TestTheFormatStays(t *testing.T) {
	r, err := Decode(storedFile, []byte(stored))
	want(t, "the error", err, nil)
	want(t, "the history", r.History, History{"main", 0xcdf818194e3a8c32, 2})
	want(t, "the position", r.Position, Position{1<<53 + 1, 70})
	want(t, "the name", FileName(r.Cluster, r.Time, 0x5f3a9c01, true), storedFile)
	again, err := r.Encode()
	want(t, "the error", err, nil)
	want(t, "the record", string(again), stored)

	later, err := Decode(storedFile, []byte(strings.Replace(stored, `"kind"`, `"addedLater": 1, "kind"`, 1)))
	want(t, "the error with a new field", err, nil)
	want(t, "the record with a new field", later, r)
}

func TestRecordsThatAreRefused(t *testing.T) {
	for _, c := range []struct{ old, new, says string }{
		{"quorate/v1", "quorate/v2", `"quorate/v2"`},
		{`"Backup"`, `"Inventory"`, `"Inventory"`},
		{`"file": "main`, `"file": "../main`, "it describes"},
		{`"cluster": "main"`, `"cluster": "events"`, "it describes"},
		{`"generation": 2,`, "", "missing"},
		{`"raftIndex": 70,`, "", "missing"},
		{"9007199254740993", "-1", "out of range"},
		{"e3b0", "", "out of range"},
		{"]\n}", "", "unexpected end"},
	} {
		if _, err := Decode(storedFile, []byte(strings.Replace(stored, c.old, c.new, 1))); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("with %q for %q: got %v, want %q", c.new, c.old, err, c.says)
		}
	}
}

func TestAnyClusterNameMakesOneFileName(t *testing.T) {
	for _, cluster := range []string{"main", "main-events", "../up", "a b%2F", "größe", "x-20260301T060000.000Z-00000000.db"} {
		file := FileName(cluster, epoch, 1, false)
		got, taken, ok := parseFileName(file)
		if !ok || got != cluster || !taken.Equal(epoch) || strings.Contains(file, "/") {
			t.Errorf("%q is named %q, which reads as %q from %s", cluster, file, got, taken)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(stored))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := Decode(storedFile, data); err == nil && (r.File != storedFile || r.Cluster != "main") {
			t.Errorf("accepted a record of %q in %q", r.File, r.Cluster)
		}
	})
}
