//go:build e2e

package backup_test

import (
	"archive/zip"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestHistories(t *testing.T) {
	inBothStores(t, func(t *testing.T, s store) {
		cp := startEtcd(t)
		etcd, member := cp.Main(), cp.Main().Member("cp-1")
		save := func(warnings ...string) backup {
			t.Helper()
			r := s.report(t, 0, s.saveArgs(cp, "--keep", "1")...)
			wantSame(t, "warnings", codes(r.Warnings), warnings)
			return r.Result.Backups[0]
		}
		put(t, etcd, "owner", "the one with the data")
		full := save()

		// A member that starts on an empty disk has the same cluster ID.
		st.Check(t, member.Wipe())
		st.Check(t, member.Restart(st.Context(t)))
		want(t, "the ID", save("backup-new-history", "backup-empty").ClusterID, full.ClusterID)
		for range 5 {
			put(t, etcd, "owner", "nobody")
		}
		save()
		emptied := save()
		if emptied.Revision <= full.Revision {
			t.Fatalf("the emptied cluster has not passed revision %d", full.Revision)
		}
		s.wantOnly(t, []backup{full, emptied})

		member.Kill()
		out := filepath.Join(t.TempDir(), "out")
		recovering := []string{"recover", "--snapshot", s.location, "--out", out}
		for _, args := range [][]string{append(recovering, "--yes"), {"inspect", s.location}} {
			r := s.report(t, 3, args...)
			r.Finding(t, "backup-ambiguous")
			if !strings.Contains(r.Error, full.Path) || !strings.Contains(r.Error, emptied.Path) {
				t.Fatalf("the choices are missing from %q", r.Error)
			}
		}
		s.typing(t, "\n", recovering...).Want(t, 1).WantStderr(t, "Which one has your data?", "Nothing was changed")
		s.typing(t, "yes\n3\n1\nyes\n", recovering...).Want(t, 0, full.File).WantStderr(t, "Please answer with a number")
		wantServes(t, etcd, out, "owner", "the one with the data")

		save("backup-new-history")
		recovered := save()
		if recovered.ClusterID == full.ClusterID {
			t.Fatal("the recovery kept the ID")
		}
		s.wantOnly(t, []backup{full, emptied, recovered})
		want(t, "one backup by its path", s.report(t, 0, "inspect", full.Path).Result.Snapshots[0].Revision, full.Revision)
		s.run(t, "backup", "verify", s.location, "--latest").Want(t, 0, "3 of 3")
	})
}

// typing runs quorate with a terminal on which that has been typed.
func (u user) typing(t *testing.T, input string, args ...string) st.Result {
	t.Helper()
	keyboard, terminal, err := pty.Open()
	st.Check(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	_, err = keyboard.WriteString(input)
	st.Check(t, err)
	cmd := u.command(t, args...)
	cmd.Stdin = terminal
	return unwrapped(st.Spawn(t, cmd).Wait())
}

func TestDamageIsFound(t *testing.T) {
	inBothStores(t, func(t *testing.T, s store) {
		cp := startEtcd(t)
		older := s.save(t, cp)
		put(t, cp.Main(), "owner", "a value to find")
		b := s.save(t, cp)
		file, record := s.read(t, b.File), s.read(t, b.File+".json")
		flipped := strings.ReplaceAll(file, "a value to find", "a value to lose")
		// Only opening the database shows this, since both digests are right.
		hollow := file[:8192] + strings.Repeat("\xff", len(file)-8192-sha256.Size)
		sum := sha256.Sum256([]byte(hollow))
		hollow += string(sum[:])
		recordOf := func(content string) string {
			return strings.Replace(record, b.SHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(content))), 1)
		}

		out := filepath.Join(t.TempDir(), "out")
		for _, c := range []struct {
			file, record, problem string
			// inListing means that it shows without reading the file.
			inListing bool
		}{
			{flipped, record, "SHA-256 is not the one in its record", false},
			{flipped, recordOf(flipped), "checksum does not match", false},
			{hollow, recordOf(hollow), "cannot be read as an etcd database", false},
			{file, strings.Replace(record, `"revision": 3`, `"revision": 4`, 1), "its record says 4", false},
			{file, strings.Replace(record, "quorate/v1", "quorate/v9", 1), "its record cannot be read", true},
			{file[:len(file)/2], record, fmt.Sprint("its record says ", len(file)), true},
		} {
			s.write(t, b.File, c.file)
			s.write(t, b.File+".json", c.record)
			wantFailure(t, s.run(t, "backup", "verify", s.location).Want(t, 1, "Verified "+older.Path, "1 of 2"), b.File, c.problem)
			if c.inListing {
				s.report(t, 0, "backup", "list", s.location).Finding(t, "backup-damaged")
			}
			refusal := s.report(t, 3, "recover", "--yes", "--snapshot", s.location, "--out", out).Finding(t, "backup-damaged")
			if !strings.Contains(refusal.Message, c.problem) {
				t.Fatalf("recover says %q, want %q", refusal.Message, c.problem)
			}
		}

		// The damaged one is neither counted nor removed.
		s.wantOnly(t, []backup{older, s.save(t, cp, "--keep", "2")}, b.File, b.File+".json")
		s.run(t, "backup", "verify", s.location, "--latest").Want(t, 0)
		s.remove(t, b.File+".json")
		s.report(t, 0, "backup", "list", s.location).Finding(t, "backup-unfinished")
	})
}

func TestKeys(t *testing.T) {
	inBothStores(t, func(t *testing.T, s store) {
		cp := startEtcd(t)
		const secret = "the password of a Secret"
		put(t, cp.Main(), "owner", secret)
		alice, toAlice := newKey(t)
		bob, toBob := newKey(t)
		quantum, toQuantum := newKey(t, "-pq")

		b := s.save(t, cp, "--encrypt-to", toAlice, "--encrypt-to", toBob, "--identity", bob)
		if strings.Contains(s.read(t, b.File), secret) {
			t.Fatal("the backup is in the clear")
		}
		s.run(t, "backup", "verify", s.location, "--identity", alice).Want(t, 0)
		s.run(t, "backup", "verify", b.Path, "--identity", quantum, "--identity", bob).Want(t, 0)
		wantFailure(t, s.run(t, "backup", "verify", s.location), "--identity", toAlice, "its database was not opened")
		for _, args := range [][]string{
			{"backup", "verify", s.location}, {"inspect", s.location}, {"recover", "--yes", "--snapshot", s.location, "--out", filepath.Join(t.TempDir(), "out")},
			s.saveArgs(cp, "--keep", "1", "--encrypt-to", toAlice),
		} {
			wantFailure(t, s.run(t, append(args, "--identity", quantum)...), "--identity is the wrong key")
		}
		wantFailure(t, s.run(t, s.saveArgs(cp, "--keep", "1", "--encrypt-to", toAlice[:40])...), "not a whole public key")
		s.wantOnly(t, []backup{b})

		b = s.save(t, cp, "--keep", "1", "--encrypt-to", toQuantum)
		encrypted := s.read(t, b.File)
		if !strings.Contains(tool(t, "age", "--decrypt", "--identity", quantum, st.WriteFile(t, filepath.Join(t.TempDir(), "copy"), encrypted)), secret) {
			t.Fatal("age did not get the snapshot back")
		}
		s.write(t, b.File, encrypted[:len(encrypted)-8]+"12345678")
		wantFailure(t, s.run(t, "backup", "verify", s.location, "--identity", quantum), "is damaged")
		wantFailure(t, s.run(t, "backup", "verify", s.location), "is damaged")
	})
}

// The names and formats are those of the platforms. The snapshot is etcdctl's.
func TestSnapshotsOfOtherTools(t *testing.T) {
	inBothStores(t, func(t *testing.T, s store) {
		cp := startEtcd(t)
		path := filepath.Join(t.TempDir(), "snapshot.db")
		tool(t, "etcdctl", append(cp.Main().ConnectionFlags(), "snapshot", "save", path)...)
		snapshot := st.ReadFile(t, path)
		cp.Kill("cp-1")

		const rancher, kops = "etcd-snapshot-cp-1-1772344800", "backups/etcd/main/2026-03-01T06:00:00Z-000001/etcd.backup.gz"
		var zipped, gzipped strings.Builder
		archive, compressor := zip.NewWriter(&zipped), gzip.NewWriter(&gzipped)
		entry, err := archive.Create(rancher)
		st.Check(t, err)
		_, err = io.WriteString(io.MultiWriter(entry, compressor), snapshot)
		st.Check(t, err)
		st.Check(t, archive.Close())
		st.Check(t, compressor.Close())

		for name, content := range map[string]string{rancher: snapshot, rancher + ".zip": zipped.String(), kops: gzipped.String()} {
			s.write(t, name, content)
			location, out := s.location+"/"+name, filepath.Join(t.TempDir(), "out")
			s.run(t, "backup", "verify", location).Want(t, 0, "revision 2")
			want(t, "the revision", s.report(t, 0, "inspect", location).Result.Snapshots[0].Revision, 2)
			s.run(t, "recover", "--yes", "--snapshot", location, "--out", out).Want(t, 0)
			wantServes(t, cp.Main(), out, "owner", "main")
			cp.Kill("cp-1")
			s.write(t, name, content[:len(content)/2])
			s.run(t, "backup", "verify", location).Want(t, 1)
		}
		wantFailure(t, s.run(t, "backup", "verify", s.location), "give the file itself")
	})
}
