package backup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"

	"filippo.io/age"

	"github.com/quorate-etcd/quorate/internal/backup/catalog"
	"github.com/quorate-etcd/quorate/internal/backup/store"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/seq"
)

const (
	ageMagic = "age-encryption.org/"
	// readSize is how much is read from a store at once.
	readSize = 256 << 10
)

// errNoIdentity is that of an encrypted file, when no key was given.
var errNoIdentity = errors.New("pass --identity with the file that has the private key")

// A File is a snapshot in a store. It may be encrypted or compressed, and need not
// be one that quorate saved.
type File struct {
	store store.Store
	name  string
	// Record is nil if the file has none.
	Record *catalog.Record
}

// Path returns the file's path or URL.
func (f File) Path() string { return f.store.Locate(f.name) }

// Open fetches the snapshot for a recovery, opens its database, and verifies its checksum.
func (f File) Open(ctx context.Context, ids Identities, opts datadir.SnapshotOptions) (*datadir.Source, error) {
	source, err := f.open(ctx, ids, opts)
	if errors.Is(err, datadir.ErrDamaged) && f.Record != nil {
		return nil, refuseDamaged(f.Record.Cluster, err.Error())
	}
	return source, err
}

func (f File) open(ctx context.Context, ids Identities, opts datadir.SnapshotOptions) (*datadir.Source, error) {
	local, err := f.Fetch(ctx, ids, opts.Scratch)
	if err != nil {
		return nil, err
	}
	source, err := datadir.ReadSnapshot(ctx, local, f.Path(), opts)
	if err == nil && f.Record != nil && source.Revision != f.Record.Revision {
		source.Close()
		return nil, f.damaged("it is at revision %d, and its record says %d", source.Revision, f.Record.Revision)
	}
	return source, err
}

// Verify is Open, and reads every page. Without the key it can check only the digest,
// which is an error all the same.
func (f File) Verify(ctx context.Context, ids Identities, opts datadir.SnapshotOptions) (datadir.StoredSnapshot, error) {
	source, err := f.open(ctx, ids, opts)
	if errors.Is(err, errNoIdentity) && f.Record != nil {
		if err := f.checkDigest(ctx); err != nil {
			return datadir.StoredSnapshot{}, err
		}
		err = fmt.Errorf("%w. Its digest is right, but its database was not opened", err)
	}
	if err != nil {
		return datadir.StoredSnapshot{}, err
	}
	defer source.Close()
	return source.Inspect(ctx)
}

// Fetch returns the snapshot as a local file, decrypted and checked against its record.
// Unless it is one already, that is a [datadir.ScratchFile] on the disk of scratch.
func (f File) Fetch(ctx context.Context, ids Identities, scratch string) (*os.File, error) {
	body, size, err := f.store.Open(ctx, f.name)
	if err != nil {
		return nil, err
	}
	stored := f.read(ctx, body)
	buffered := bufio.NewReaderSize(stored, readSize)
	head, _ := buffered.Peek(len(ageMagic)) // an error comes again with the next read
	encrypted := string(head) == ageMagic
	local, inPlace := body.(*os.File)
	if inPlace && !encrypted {
		if err := stored.finish(); err != nil {
			return nil, errors.Join(err, local.Close())
		}
		return local, nil
	}
	defer body.Close()

	content := io.Reader(buffered)
	if encrypted {
		if content, err = f.decrypt(buffered, stored, ids); err != nil {
			return nil, err
		}
	}
	if local, err = datadir.ScratchFile(scratch, uint64(max(size, 0))); err != nil {
		return nil, err
	}
	_, err = io.Copy(local, content)
	if _, ofDisk := errors.AsType[*fs.PathError](err); !ofDisk {
		err = stored.blame(err)
	}
	if err != nil {
		return nil, errors.Join(err, local.Close())
	}
	return local, nil
}

func (f File) decrypt(encrypted io.Reader, stored *reading, ids Identities) (io.Reader, error) {
	if len(ids) == 0 {
		return nil, fmt.Errorf("%s is encrypted with age%s: %w", f.Path(), f.recipients(), errNoIdentity)
	}
	content, err := age.Decrypt(encrypted, ids...)
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		return nil, fmt.Errorf("--identity is the wrong key for %s, which is encrypted with age%s", f.Path(), f.recipients())
	} else if err != nil {
		return nil, stored.blame(err)
	}
	return content, nil
}

// recipients says who can decrypt the file, if its record does.
func (f File) recipients() string {
	if f.Record == nil || len(f.Record.EncryptedTo) == 0 {
		return ""
	}
	const classicLength = 62 // a post-quantum key fills a screen
	return " to " + strings.Join(seq.Map(f.Record.EncryptedTo, func(key string) string {
		if len(key) > classicLength {
			return key[:classicLength] + "..."
		}
		return key
	}), ", ")
}

// checkDigest compares what the store holds with the record.
func (f File) checkDigest(ctx context.Context) error {
	body, _, err := f.store.Open(ctx, f.name)
	if err != nil {
		return err
	}
	defer body.Close()
	return f.read(ctx, body).finish()
}

func (f File) damaged(format string, args ...any) error {
	return fmt.Errorf("%s is %w: %s", f.Path(), datadir.ErrDamaged, fmt.Sprintf(format, args...))
}

// A reading is one pass over a stored file. It tells a failure to read the file from
// damage to it, which age cannot.
type reading struct {
	file File
	body io.Reader
	seen *digest
	// failed is the first error of the store.
	failed error
}

func (f File) read(ctx context.Context, body io.Reader) *reading {
	return &reading{file: f, body: store.Interruptible(ctx, body), seen: newDigest()}
}

func (r *reading) Read(p []byte) (int, error) {
	if r.failed != nil {
		return 0, r.failed
	}
	n, err := r.body.Read(p)
	_, _ = r.seen.Write(p[:n]) // a hash takes anything
	if !errors.Is(err, io.EOF) {
		r.failed = err
	}
	return n, err
}

// finish reads on to the end, and compares the file with its record, if it has one.
func (r *reading) finish() error {
	want := r.file.Record
	if want != nil {
		_, _ = bufio.NewReaderSize(r, readSize).Discard(math.MaxInt) // it ends at the file's end, or sets r.failed
	}
	switch {
	case r.failed != nil || want == nil:
		return r.failed
	case r.seen.size != want.Size:
		return r.file.damaged("it has %d bytes, and its record says %d", r.seen.size, want.Size)
	case r.seen.String() != want.SHA256:
		return r.file.damaged("its SHA-256 is not the one in its record")
	}
	return nil
}

// blame finishes the reading, and returns the cause of an error in using it, if any.
func (r *reading) blame(err error) error {
	if cause := r.finish(); cause != nil || err == nil {
		return cause
	}
	return r.file.damaged("it cannot be decrypted (%v)", err)
}
