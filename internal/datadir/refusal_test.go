package datadir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/server/v3/storage/datadir"
)

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want %v, saying %q", err, kind, text)
	}
}

func wantRefusal(t *testing.T, dir string, kind error, text string) {
	t.Helper()
	s, err := OpenDirectory(t.Context(), dir, "")
	if err == nil {
		defer s.Close()
		_, err = s.Plan(t.Context(), Options{Out: filepath.Join(t.TempDir(), "new"), Bump: 1})
	}
	wantError(t, err, kind, text)
}

// frames returns where each record of a log file begins, and where the last ends.
func frames(log []byte) (offsets []int) {
	for at := 0; ; {
		offsets = append(offsets, at)
		if at == len(log) || log[at]|log[at+1]|log[at+2] == 0 {
			return offsets
		}
		at += 8 + (int(binary.LittleEndian.Uint32(log[at:]))+7)&^7
	}
}

func TestDamagedLog(t *testing.T) {
	value := strings.Repeat("v", 2000)
	for name, damage := range map[string]func(log []byte, record int) []byte{
		"a flipped bit":           func(b []byte, at int) []byte { b[at+100] ^= 1; return b },
		"a zeroed sector":         func(b []byte, at int) []byte { clear(b[(at+600)&^511:][:512]); return b },
		"a zeroed frame":          func(b []byte, at int) []byte { clear(b[at:][:8]); return b },
		"a length past the file":  func(b []byte, at int) []byte { b[at+4] ^= 1; return b },
		"a length into the zeros": func(b []byte, at int) []byte { b[at+2] ^= 1; return b },
		"no beginning":            func(b []byte, _ int) []byte { clear(b[:512]); return b },
		"an empty file":           func([]byte, int) []byte { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			dir := stage(t, "3.6.0", puts(20, value))
			edit(t, logPaths(t, dir)[0], func(b []byte) []byte { return damage(b, frames(b)[12]) })
			wantRefusal(t, dir, ErrDamaged, ".wal")
		})
	}
}

// Whatever bit flips, the log is refused or every entry in it is read.
func TestNoFlippedBitShortensTheLog(t *testing.T) {
	dir := stage(t, "3.6.0", func(l script) { puts(5, "value")(l); l.commit(2, 2) })
	path := logPaths(t, dir)[0]
	log, err := os.ReadFile(path)
	must(t, err)
	offsets := frames(log)
	log = log[:4096]
	random := rand.New(rand.NewPCG(1, 2))
	for at := range offsets[len(offsets)-2] {
		flipped := bytes.Clone(log)
		flipped[at] ^= 1 << random.IntN(8)
		must(t, os.WriteFile(path, flipped, 0o600))
		s, err := OpenDirectory(t.Context(), dir, "")
		if err != nil {
			continue
		}
		s.Close()
		if s.pendingRequests != 5 {
			t.Errorf("with byte %d changed from %#x to %#x, %d of 5 requests are read", at, log[at], flipped[at], s.pendingRequests)
		}
	}
}

func TestTornTailIsNoDamage(t *testing.T) {
	for name, tear := range map[string]func(log []byte, record int) []byte{
		"the last sectors are missing": func(b []byte, at int) []byte { clear(b[(at+600)&^511:]); return b },
		"only the frame was written":   func(b []byte, at int) []byte { clear(b[at+8:]); return b },
		"the file ends early":          func(b []byte, at int) []byte { return b[:at+700] },
	} {
		t.Run(name, func(t *testing.T) {
			dir := stage(t, "3.6.0", puts(20, strings.Repeat("v", 2000)))
			edit(t, logPaths(t, dir)[0], func(b []byte) []byte { return tear(b, frames(b)[len(frames(b))-2]) })
			s := open(t, dir)
			if out, _ := rebuild(t, s); !s.TornTail || len(contents(t, out)) != 19 {
				t.Errorf("torn: %v, with %d of 19 keys", s.TornTail, len(contents(t, out)))
			}
		})
	}
}

func TestLogOfSeveralFiles(t *testing.T) {
	write := puts(100, strings.Repeat("v", 10<<10))
	for name, tc := range map[string]struct {
		damage func(t *testing.T, files []string)
		want   string
	}{
		"the first is missing": {func(t *testing.T, f []string) { must(t, os.Remove(f[0])) }, "entries 2 to"},
		"one is missing":       {func(t *testing.T, f []string) { must(t, os.Remove(f[1])) }, "is missing"},
		"one lost its end": {func(t *testing.T, f []string) {
			edit(t, f[1], func(b []byte) []byte { return b[:frames(b)[9]] })
		}, "does not continue"},
		"one breaks off": {func(t *testing.T, f []string) { must(t, os.Truncate(f[1], 50_000)) }, "is incomplete"},
		"one is another member's": {func(t *testing.T, f []string) {
			must(t, os.Rename(logPaths(t, stage(t, "3.6.0", write))[1], f[1]))
		}, "mixes the files"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := stage(t, "3.6.0", write)
			tc.damage(t, logPaths(t, dir))
			wantRefusal(t, dir, ErrDamaged, tc.want)
		})
	}
	t.Run("damage in a file that the database has passed", func(t *testing.T) {
		dir := stage(t, "3.6.0", func(l script) { write(l); l.commit(2, 90); l.applied(2, 90) })
		must(t, os.Truncate(logPaths(t, dir)[0], 50_000))
		if out, _ := rebuild(t, open(t, dir)); len(contents(t, out)) != 11 {
			t.Errorf("got %d keys, want those of entries 91 to 101", len(contents(t, out)))
		}
	})
}

func TestLogAndDatabaseMustBelongTogether(t *testing.T) {
	wantRefusal(t, stage(t, "3.6.0", func(l script) { puts(3, "")(l); l.applied(2, 9) }), ErrMismatch, "ends at entry 4")
	wantRefusal(t, stage(t, "3.6.0", func(l script) { puts(3, "")(l); l.applied(5, 3) }), ErrMismatch, "term 5 in the database")
	wantRefusal(t, stage(t, "3.6.0", func(l script) { puts(3, "")(l); l.commit(2, 9) }), ErrDamaged, "entry 9 was committed")

	dir, walDir := stage(t, "3.6.0", puts(3, "")), filepath.Join(t.TempDir(), "wal")
	_, err := OpenDirectory(t.Context(), dir, datadir.ToWALDir(stage(t, "3.6.0", puts(3, ""))))
	wantError(t, err, ErrMismatch, "which the database does not list")

	must(t, os.Rename(datadir.ToWALDir(dir), walDir))
	wantRefusal(t, dir, nil, "--wal-dir")
	s, err := OpenDirectory(t.Context(), dir, walDir)
	must(t, err)
	if out, _ := rebuild(t, s); len(contents(t, out)) != 3 {
		t.Error("the separate log was not replayed")
	}

	createLog(t, datadir.ToWALDir(dir), testIdentity)
	wantRefusal(t, dir, ErrRunning, ".wal is locked")
}

func TestDamagedDatabase(t *testing.T) {
	pageSize := os.Getpagesize()
	for name, damage := range map[string]func([]byte) []byte{
		"empty":        func([]byte) []byte { return nil },
		"text":         func([]byte) []byte { return bytes.Repeat([]byte("text"), 1<<14) },
		"cut short":    func(b []byte) []byte { return b[:5*pageSize] },
		"zeroed pages": func(b []byte) []byte { clear(b[2*pageSize:]); return b },
		"a bad leaf": func(b []byte) []byte {
			clear(b[bytes.Index(b, []byte("key-100"))/pageSize*pageSize:][:16])
			return b
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, _ := rebuild(t, open(t, stage(t, "3.6.0", puts(200, strings.Repeat("v", 500)))))
			edit(t, datadir.ToBackendFileName(dir), damage)
			wantRefusal(t, dir, ErrDamaged, "db is damaged")
		})
	}
}

func TestBadOptions(t *testing.T) {
	dir, scratch := stage(t, "3.6.0", puts(1, "")), t.TempDir()
	s, before := open(t, dir), fingerprint(t, dir)
	out, link := filepath.Join(scratch, "new"), filepath.Join(scratch, "link")
	must(t, os.Symlink(dir, link))
	for _, tc := range []struct {
		opts Options
		kind error
		want string
	}{
		{Options{Out: scratch, Bump: 1}, ErrExists, scratch},
		{Options{Out: dir, Bump: 1}, ErrExists, dir},
		{Options{Out: filepath.Join(dir, "x", "new"), Bump: 1}, nil, "is inside"},
		{Options{Out: filepath.Join(link, "new"), Bump: 1}, nil, "is inside"},
		{Options{Out: out}, nil, "at least 1"},
		{Options{Out: out, Bump: math.MaxInt64}, nil, "leave room"},
		{Options{Out: out, Bump: 1, Name: "a=b"}, nil, "--initial-cluster"},
		{Options{Out: out, Bump: 1, PeerURLs: []string{"ftp://192.0.2.1:2380"}}, nil, "bad peer URL"},
		{Options{Out: out, Bump: 1, EtcdBinary: filepath.Join(scratch, "etcd")}, nil, "find the etcd binary"},
	} {
		_, err := s.Plan(t.Context(), tc.opts)
		wantError(t, err, tc.kind, tc.want)
	}
	if p := plan(t, s); p.Name != "a" || !slices.Equal(p.PeerURLs, []string{"http://192.0.2.1:2380"}) {
		t.Errorf("the defaults are %s at %v, not the survivor's own", p.Name, p.PeerURLs)
	}
	s.Size = 1 << 60
	_, err := s.Plan(t.Context(), Options{Out: out, Bump: 1})
	wantError(t, err, ErrNoSpace, "needs 1.2 EB")
	if left, _ := os.ReadDir(scratch); len(left) != 1 || fingerprint(t, dir) != before {
		t.Errorf("a refusal wrote something: %v", left)
	}

	wantRefusal(t, stage(t, "3.8.0", puts(1, "")), nil, "knows etcd up to 3.7")
	wantRefusal(t, scratch, ErrNoData, scratch)
}
