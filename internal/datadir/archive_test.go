package datadir

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/server/v3/storage/datadir"
)

func gzipped(t *testing.T, data []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write(data)
	must(t, err)
	must(t, w.Close())
	return b.Bytes()
}

func zipped(t *testing.T, files map[string][]byte) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for name, data := range files {
		f, err := w.Create(name)
		must(t, err)
		_, err = f.Write(data)
		must(t, err)
	}
	must(t, w.Close())
	return b.Bytes()
}

func TestCompressedSnapshots(t *testing.T) {
	dataDir, _ := rebuild(t, open(t, stage(t, "3.6.0", puts(3, "value"))))
	db, err := os.ReadFile(datadir.ToBackendFileName(dataDir))
	must(t, err)
	good := withChecksum(db)
	gz, zipFile := gzipped(t, good), zipped(t, map[string][]byte{"on-demand-cp-1-1700000000": good})
	badTrailer := bytes.Clone(gz)
	badTrailer[len(gz)-6] ^= 1
	var tarFile bytes.Buffer
	must(t, tar.NewWriter(&tarFile).WriteHeader(&tar.Header{Name: "backup.db"}))

	for name, tc := range map[string]struct {
		file []byte
		kind error
		want string
	}{
		"gzip":                  {file: gz},
		"zip":                   {file: zipFile},
		"zip with other files":  {file: zipped(t, map[string][]byte{"backup/": nil, "backup/a": good, "cluster.state": []byte("{}")})},
		"gzip cut short":        {gz[:len(gz)/2], ErrDamaged, "cannot be unpacked"},
		"gzip with a bad CRC":   {badTrailer, ErrDamaged, "cannot be unpacked"},
		"zip cut short":         {zipFile[:len(zipFile)/2], ErrDamaged, "cannot be unpacked"},
		"changed, then packed":  {gzipped(t, bytes.Replace(good, []byte("value"), []byte("valve"), 1)), ErrDamaged, "backup is damaged: its checksum"},
		"a bare database":       {gzipped(t, db), ErrNoChecksum, "backup has"},
		"gzip of anything else": {gzipped(t, make([]byte, 1<<20)), ErrDamaged, "does not unpack to"},
		"zip of anything else":  {zipped(t, map[string][]byte{"a": []byte("text")}), nil, "no etcd snapshot"},
		"two snapshots":         {zipped(t, map[string][]byte{"main": good, "events": good}), nil, "choose one"},
		"tar":                   {tarFile.Bytes(), nil, "is a tar archive"},
		"tar.gz":                {gzipped(t, tarFile.Bytes()), nil, "is a tar archive"},
	} {
		t.Run(name, func(t *testing.T) {
			path, scratch := filepath.Join(t.TempDir(), "backup"), t.TempDir()
			must(t, os.WriteFile(path, tc.file, 0o600))
			s, err := OpenSnapshot(t.Context(), path, SnapshotOptions{Scratch: filepath.Join(scratch, "new")})
			if left, _ := os.ReadDir(scratch); len(left) > 0 {
				t.Errorf("a killed run would leave %v", left)
			}
			if tc.want != "" {
				wantError(t, err, tc.kind, tc.want)
				return
			}
			must(t, err)
			if out, _ := rebuild(t, s); len(contents(t, out)) != 3 {
				t.Errorf("got %v", contents(t, out))
			}
		})
	}
}

func TestUnpackingIsBounded(t *testing.T) {
	must(t, copyAtMost(t.Context(), io.Discard, strings.NewReader("short"), 6))
	wantError(t, copyAtMost(t.Context(), io.Discard, strings.NewReader("too long"), 6), ErrNoSpace, "")
}
