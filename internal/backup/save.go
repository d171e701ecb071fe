package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"math/rand/v2"
	"os"

	"filippo.io/age"

	"github.com/quorate-etcd/quorate/internal/backup/catalog"
	"github.com/quorate-etcd/quorate/internal/backup/store"
	"github.com/quorate-etcd/quorate/internal/datadir"
)

// A Writer holds a store's lock, and adds and removes backups.
type Writer struct {
	// Listing is the store as it was when the lock was taken.
	Listing
	recipients Recipients
	unlock     func()
}

// NewWriter locks and lists a store. The caller must close the result.
func NewWriter(ctx context.Context, s store.Store, recipients Recipients) (*Writer, error) {
	unlock, err := s.Lock(ctx)
	if err != nil {
		return nil, err
	}
	listing, err := List(ctx, s)
	if err != nil {
		unlock()
		return nil, err
	}
	return &Writer{listing, recipients, unlock}, nil
}

// Close releases the lock.
func (w *Writer) Close() { w.unlock() }

// An Origin is a member that was proved current.
type Origin struct {
	// Record has what the member said of itself, and lacks the generation and the file.
	catalog.Record
	DBSize int64
	// Stream writes etcd's snapshot stream.
	Stream func(io.Writer) error
}

// Save stores a snapshot, reads it back, and only then records it. If it fails, it
// takes away what it stored.
func (w *Writer) Save(ctx context.Context, from Origin) (Backup, catalog.Placement, error) {
	r := from.Record
	r.EncryptedTo = w.recipients.texts
	r.File = catalog.FileName(r.Cluster, r.Time, rand.Uint32(), len(r.EncryptedTo) > 0)
	var place catalog.Placement
	err := w.putSnapshot(ctx, from, &r)
	if err == nil {
		err = File{w.Store, r.File, &r}.checkDigest(ctx)
	}
	if err == nil {
		place = w.Place(r)
		r.History = place.History
		err = w.putRecord(ctx, r)
	}
	if err != nil {
		// A write that seemed to fail may have been carried out.
		ctx, cancel := store.Tidying(ctx)
		defer cancel()
		_ = w.remove(ctx, r.File) // a listing names what is left
		return Backup{}, place, err
	}
	return w.Backup(r), place, nil
}

// putSnapshot receives and verifies a snapshot, stores it, and describes it in r.
func (w *Writer) putSnapshot(ctx context.Context, from Origin, r *catalog.Record) error {
	receive := func(f *os.File) error {
		got, err := datadir.ReceiveSnapshot(ctx, f, from.Stream)
		if err == nil && got.Revision < from.Revision {
			err = fmt.Errorf("%s was at revision %d, but sent a snapshot of revision %d", from.Member, from.Revision, got.Revision)
		}
		r.Revision, r.Size, r.SHA256 = got.Revision, got.Size, got.SHA256
		return err
	}
	if dir, local := w.Store.(store.Dir); local {
		// The disk may be etcd's own, which must not be filled even for a moment.
		if err := datadir.CheckSpace(dir.Locate(r.File), uint64(from.DBSize)); err != nil {
			return err
		}
		if len(r.EncryptedTo) == 0 {
			return dir.Create(r.File, receive)
		}
	}

	// What is to be encrypted never touches the store's disk in the clear.
	f, err := datadir.ScratchFile("", uint64(from.DBSize))
	if err != nil {
		return err
	}
	defer f.Close()
	if err := receive(f); err != nil {
		return err
	}
	plain := io.NewSectionReader(f, 0, r.Size)
	if len(r.EncryptedTo) == 0 {
		return w.Store.Put(ctx, r.File, plain, r.Size)
	}
	encrypted, err := age.EncryptReader(plain, w.recipients.keys...)
	if err != nil {
		return err
	}
	sent := newDigest()
	if err := w.Store.Put(ctx, r.File, io.TeeReader(encrypted, sent), -1); err != nil {
		return err
	}
	// The digest is only of what was taken, and S3's client stops at its last part.
	if _, err := encrypted.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s took only part of the snapshot", w.Store.Locate(""))
	}
	r.Size, r.SHA256 = sent.size, sent.String()
	return nil
}

func (w *Writer) putRecord(ctx context.Context, r catalog.Record) error {
	data, err := r.Encode()
	if err != nil {
		return err
	}
	name := catalog.RecordName(r.File)
	if err := w.Store.Put(ctx, name, bytes.NewReader(data), int64(len(data))); err != nil {
		return err
	}
	stored, err := readRecord(ctx, w.Store, r.File)
	if err == nil && !bytes.Equal(stored, data) {
		return fmt.Errorf("%s does not read back as it was written", w.Store.Locate(name))
	}
	return err
}

// Prune removes the oldest backups of the history of saved until keep are left, and
// returns those that it removed.
func (w *Writer) Prune(ctx context.Context, saved Backup, keep int) (removed []Backup, err error) {
	for _, old := range w.Prunable(saved.Record, keep) {
		if err := w.remove(ctx, old.File); err != nil {
			return removed, err
		}
		removed = append(removed, w.Backup(old))
	}
	return removed, nil
}

func (w *Writer) remove(ctx context.Context, file string) error {
	if err := w.Store.Remove(ctx, catalog.RecordName(file)); err != nil {
		return err
	}
	return w.Store.Remove(ctx, file)
}

// A digest is the size and SHA-256 of what was written to it.
type digest struct {
	hash hash.Hash
	size int64
}

func newDigest() *digest { return &digest{hash: sha256.New()} }

func (d *digest) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	return d.hash.Write(p)
}

func (d *digest) String() string { return hex.EncodeToString(d.hash.Sum(nil)) }
