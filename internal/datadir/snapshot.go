package datadir

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
)

// Snapshot describes a snapshot file that was written and verified.
type Snapshot struct {
	Path     string  `json:"path"`
	Size     int64   `json:"sizeBytes"`
	Revision int64   `json:"revision"`
	Version  Version `json:"version"`
	// SHA256 is that of the whole file, as sha256sum prints it.
	SHA256 string `json:"sha256"`
}

// SaveSnapshot stores what stream writes, which is etcd's snapshot stream, as a
// new file of mode 0600. The file gets its name only once its checksum holds,
// its pages have been read back and it is on disk.
func SaveSnapshot(ctx context.Context, path string, stream func(io.Writer) error) (Snapshot, error) {
	work, err := newWorkspace(path)
	if err != nil {
		return Snapshot{}, err
	}
	defer work.close()
	sum := newChecksum()
	if err := writeFile(work.output, func(f *os.File) error { return stream(io.MultiWriter(f, sum)) }); err != nil {
		return Snapshot{}, err
	}
	if !sum.holds() {
		return Snapshot{}, damaged("the snapshot that etcd sent", "its checksum does not match")
	}
	db, err := openDatabase(work.output)
	if err != nil {
		return Snapshot{}, err
	}
	defer db.close()
	if err := db.verify(ctx); err != nil {
		return Snapshot{}, err
	}
	return Snapshot{path, db.file.Size(), db.revision, db.version, sum.whole()}, work.publish()
}

// SnapshotOptions say how a snapshot is opened.
type SnapshotOptions struct {
	// Bare also accepts a database copied from a data directory, which has no checksum.
	Bare bool
	// Scratch, which need not exist, chooses the disk on which a compressed
	// snapshot is unpacked. The default is the temporary directory.
	Scratch string
}

// OpenSnapshot opens a snapshot file, which may be in a zip or gzip file, and
// verifies its checksum.
func OpenSnapshot(ctx context.Context, path string, opts SnapshotOptions) (*Source, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	f, err := openUnpacked(ctx, path, cmp.Or(opts.Scratch, os.TempDir()))
	if err != nil {
		return nil, err
	}
	db, err := readDatabase(f, path)
	if err != nil {
		return nil, err
	}
	s := &Source{State: State{Path: path}, db: db, owned: info}
	s.describeDatabase()
	switch {
	case db.hasChecksum():
		err = db.verifyChecksum(ctx)
	case opts.Bare:
		s.leftOut = lossBeside(ctx, path, s.AppliedIndex)
	default:
		err = fmt.Errorf("%s has %w: it is incomplete, or was copied from a data directory", path, ErrNoChecksum)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// StoredSnapshot describes a snapshot file that was read.
type StoredSnapshot struct {
	Path         string  `json:"path"`
	Version      Version `json:"version"`
	Auth         bool    `json:"authEnabled"`
	AppliedIndex uint64  `json:"appliedIndex"`
	Revision     int64   `json:"revision"`
	Size         int64   `json:"sizeBytes"`
	// Checksum is set if the file has one, which then holds.
	Checksum bool     `json:"checksum"`
	Members  []Member `json:"members"`
}

// InspectSnapshot checks a snapshot as a recovery would, and describes it.
func InspectSnapshot(ctx context.Context, path string) (StoredSnapshot, error) {
	s, err := OpenSnapshot(ctx, path, SnapshotOptions{Bare: true})
	if err != nil {
		return StoredSnapshot{}, err
	}
	defer s.Close()
	return StoredSnapshot{path, s.Version, s.Auth, s.AppliedIndex, s.Revision, s.Size, s.db.hasChecksum(), s.Members}, s.db.verify(ctx)
}

func (db *database) hasChecksum() bool {
	// Pages are multiples of a sector, so only a checksum leaves this remainder.
	const sector = 512
	return db.file.Size()%sector == sha256.Size
}

func (db *database) verifyChecksum(ctx context.Context) error {
	sum := newChecksum()
	if err := db.copyTo(ctx, sum, db.file.Size()); err != nil {
		return err
	}
	if !sum.holds() {
		return damaged(db.path, "its checksum does not match")
	}
	return nil
}

// checksum hashes a stream except for its last bytes, where etcd puts the hash.
type checksum struct {
	hash hash.Hash
	tail []byte
}

func newChecksum() *checksum { return &checksum{hash: sha256.New()} }

func (c *checksum) Write(p []byte) (int, error) {
	c.tail = append(c.tail, p...)
	if body := len(c.tail) - sha256.Size; body > 0 {
		c.hash.Write(c.tail[:body])
		c.tail = append(c.tail[:0], c.tail[body:]...)
	}
	return len(p), nil
}

func (c *checksum) holds() bool { return bytes.Equal(c.hash.Sum(nil), c.tail) }

// whole ends the stream and returns the hash of all of it.
func (c *checksum) whole() string {
	c.hash.Write(c.tail)
	return hex.EncodeToString(c.hash.Sum(nil))
}
