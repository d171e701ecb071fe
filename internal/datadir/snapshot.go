package datadir

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"

	"golang.org/x/sys/unix"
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
	f, err := os.OpenFile(work.output, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return Snapshot{}, err
	}
	saved, err := ReceiveSnapshot(ctx, f, stream)
	if err = cmp.Or(err, f.Close()); err != nil {
		return Snapshot{}, err
	}
	saved.Path = path
	return saved, work.publish()
}

// ReceiveSnapshot writes etcd's snapshot stream to an empty file, verifies its
// checksum, and reads every page back. The file stays open.
func ReceiveSnapshot(ctx context.Context, f *os.File, stream func(io.Writer) error) (Snapshot, error) {
	const subject = "the snapshot that etcd sent"
	sum := newChecksum()
	if err := stream(io.MultiWriter(f, sum)); err != nil {
		return Snapshot{}, err
	}
	if !sum.holds() {
		return Snapshot{}, damaged(subject, "its checksum does not match")
	}
	// The database closes the file that it is given.
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return Snapshot{}, err
	}
	db, err := readDatabase(os.NewFile(uintptr(fd), f.Name()), subject)
	if err != nil {
		return Snapshot{}, err
	}
	defer db.close()
	return Snapshot{f.Name(), db.file.Size(), db.revision, db.version, sum.whole()}, db.verify(ctx)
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
	f, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	return ReadSnapshot(ctx, f, path, opts)
}

// ReadSnapshot is [OpenSnapshot] for a file that is open, which it takes over.
// Messages call it path.
func ReadSnapshot(ctx context.Context, f *os.File, path string, opts SnapshotOptions) (*Source, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if f, err = unpacked(ctx, f, path, opts.Scratch); err != nil {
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

// Inspect checks a snapshot as a recovery would, and describes it.
func (s *Source) Inspect(ctx context.Context) (StoredSnapshot, error) {
	return StoredSnapshot{s.Path, s.Version, s.Auth, s.AppliedIndex, s.Revision, s.Size, s.db.hasChecksum(), s.Members}, s.db.verify(ctx)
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
