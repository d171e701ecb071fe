package datadir

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"

	"go.etcd.io/etcd/server/v3/storage/datadir"
)

func withChecksum(db []byte) []byte {
	sum := sha256.Sum256(db)
	return slices.Concat(db, sum[:])
}

func sending(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	}
}

func TestSnapshotFiles(t *testing.T) {
	dataDir, _ := rebuild(t, open(t, stage(t, "3.6.0", puts(3, "value"))))
	db, err := os.ReadFile(datadir.ToBackendFileName(dataDir))
	must(t, err)
	good := withChecksum(db)
	flipped := bytes.Replace(good, []byte("value"), []byte("valve"), 1)
	dir := t.TempDir()
	path := filepath.Join(dir, "backup.db")

	lost := errors.New("connection lost")
	for name, tc := range map[string]struct {
		stream io.Reader
		want   error
	}{
		"interrupted": {io.MultiReader(bytes.NewReader(good[:9000]), iotest.ErrReader(lost)), lost},
		"cut short":   {bytes.NewReader(good[:9000]), ErrDamaged},
		"empty":       {bytes.NewReader(nil), ErrDamaged},
		"changed":     {bytes.NewReader(flipped), ErrDamaged},
		"no database": {bytes.NewReader(withChecksum(make([]byte, 1<<16))), ErrDamaged},
	} {
		_, err := SaveSnapshot(t.Context(), path, sending(tc.stream))
		if left, _ := os.ReadDir(dir); !errors.Is(err, tc.want) || len(left) > 0 {
			t.Errorf("%s: got %v, leaving %v", name, err, left)
		}
	}

	saved, err := SaveSnapshot(t.Context(), path, sending(iotest.HalfReader(bytes.NewReader(good))))
	must(t, err)
	if want := (Snapshot{path, int64(len(good)), 4 + DefaultBump, minorVersion(3, 6), fmt.Sprintf("%x", sha256.Sum256(good))}); saved != want {
		t.Errorf("got %+v, want %+v", saved, want)
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v; want mode 0600", info, err)
	}
	_, err = SaveSnapshot(t.Context(), path, sending(bytes.NewReader(good)))
	wantError(t, err, ErrExists, path)

	s, err := OpenSnapshot(t.Context(), path, SnapshotOptions{})
	must(t, err)
	if out, result := rebuild(t, s); len(contents(t, out)) != 3 || result.Revision != 4+2*DefaultBump {
		t.Errorf("got %v at revision %d", contents(t, out), result.Revision)
	}

	must(t, os.WriteFile(path, flipped, 0o600))
	_, err = OpenSnapshot(t.Context(), path, SnapshotOptions{Bare: true})
	wantError(t, err, ErrDamaged, "checksum")
	must(t, os.WriteFile(path, db, 0o600))
	_, err = OpenSnapshot(t.Context(), path, SnapshotOptions{})
	wantError(t, err, ErrNoChecksum, path)
	s, err = OpenSnapshot(t.Context(), path, SnapshotOptions{Bare: true})
	must(t, err)
	s.Close()
}

func TestSnapshotOfSeveralMembersNeedsAName(t *testing.T) {
	s, err := OpenSnapshot(t.Context(), datadir.ToBackendFileName(stage(t, "3.6.0", puts(0, ""))), SnapshotOptions{Bare: true})
	must(t, err)
	defer s.Close()
	opts := Options{Out: filepath.Join(t.TempDir(), "new"), Bump: 1}
	_, err = s.Plan(t.Context(), opts)
	wantError(t, err, nil, "Pass --name")
	opts.Name = "b"
	p, err := s.Plan(t.Context(), opts)
	must(t, err)
	if !slices.Equal(p.PeerURLs, []string{"http://192.0.2.2:2380"}) {
		t.Errorf("got %v, want b's peer URL", p.PeerURLs)
	}
}
