package datadir

import (
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/dustin/go-humanize"
)

// headSize is enough of a file to tell its format.
const headSize = 512

// unpacked takes f over, and returns the snapshot in it. k3s and RKE2 keep theirs in
// a zip file and kops in a gzip file, which are unpacked on the disk of scratch.
func unpacked(ctx context.Context, f *os.File, path, scratch string) (_ *os.File, err error) {
	var content io.ReadCloser
	switch head := readHead(io.NewSectionReader(f, 0, headSize)); {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		if content, err = gzip.NewReader(io.NewSectionReader(f, 0, math.MaxInt64)); err != nil {
			err = cannotUnpack(path, err)
		}
	case bytes.HasPrefix(head, []byte("PK")):
		content, err = openZipped(f, path)
	default:
		if err = checkFormat(path+" is", head); err == nil {
			return f, nil
		}
	}
	defer f.Close()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return unpack(ctx, path, content, scratch)
}

// readHead leaves errors to whoever reads the whole.
func readHead(r io.Reader) []byte {
	head, _ := io.ReadAll(io.LimitReader(r, headSize))
	return head
}

func isDatabase(head []byte) bool {
	const at, magic = 16, 0xED0CDAED // after the header of bbolt's first page
	return len(head) >= at+4 && binary.NativeEndian.Uint32(head[at:]) == magic
}

// checkFormat keeps a sound file that quorate cannot open from being called damaged.
func checkFormat(subject string, head []byte) error {
	for _, format := range []struct {
		at          int
		magic, what string
	}{
		{257, "ustar", "a tar archive: unpack it"},
		{0, "\xfd7zXZ", "compressed with xz: unpack it"},
		{0, "\x28\xb5\x2f\xfd", "compressed with zstd: unpack it"},
		{0, "BZh", "compressed with bzip2: unpack it"},
		{0, "age-encryption.org/", "encrypted with age: decrypt it"},
	} {
		if bytes.HasPrefix(head[min(format.at, len(head)):], []byte(format.magic)) {
			return fmt.Errorf("%s %s, and give the snapshot that is inside", subject, format.what)
		}
	}
	return nil
}

func cannotUnpack(path string, err error) error {
	return damaged(path, "it cannot be unpacked (%v)", err)
}

// openZipped opens the one database in a zip file, whatever else is there.
func openZipped(f *os.File, path string) (io.ReadCloser, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(f, info.Size())
	if err != nil {
		return nil, cannotUnpack(path, err)
	}
	var found *zip.File
	for _, entry := range archive.File {
		content, err := entry.Open()
		if err != nil {
			return nil, fmt.Errorf("%s: cannot read %q (%w): unpack it, and give the snapshot that is inside", path, entry.Name, err)
		}
		head := readHead(content)
		_ = content.Close() // it was only read
		if !isDatabase(head) {
			continue
		}
		if found != nil {
			return nil, fmt.Errorf("%s holds several snapshots, such as %q and %q: unpack it, and choose one", path, found.Name, entry.Name)
		}
		found = entry
	}
	if found == nil {
		return nil, fmt.Errorf("%s is a zip file in which no etcd snapshot can be read", path)
	}
	return found.Open()
}

// ScratchFile returns a private file with room for need bytes, on the disk of scratch
// or else in the temporary directory. It has no name, so that a cluster's secrets are
// not left behind however the process ends.
func ScratchFile(scratch string, need uint64) (*os.File, error) {
	dir, free, err := freeSpace(cmp.Or(scratch, os.TempDir()))
	if err != nil {
		return nil, err
	}
	if free < need {
		err = fmt.Errorf("%w: a temporary file needs %s, and %s has %s free", ErrNoSpace, humanize.Bytes(need), dir, humanize.Bytes(free))
		if scratch == "" {
			err = fmt.Errorf("%w. TMPDIR chooses another directory", err)
		}
		return nil, err
	}
	f, err := os.CreateTemp(dir, ".quorate-scratch-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// unpack copies content to a [ScratchFile].
func unpack(ctx context.Context, path string, content io.Reader, scratch string) (*os.File, error) {
	head := readHead(content)
	if err := checkFormat("the content of "+path+" is", head); err != nil {
		return nil, err
	}
	if !isDatabase(head) {
		return nil, damaged(path, "it does not unpack to an etcd database")
	}
	dir, free, err := freeSpace(cmp.Or(scratch, os.TempDir()))
	if err != nil {
		return nil, err
	}
	f, err := ScratchFile(dir, 0)
	if err != nil {
		return nil, fmt.Errorf("unpack %s: %w", path, err)
	}
	// The disk may be etcd's own, and a recovery needs as much again.
	if err = copyAtMost(ctx, f, io.MultiReader(bytes.NewReader(head), content), int64(free/2)); err == nil {
		return f, nil
	}
	_ = f.Close() // which discards it
	switch _, ofDisk := errors.AsType[*fs.PathError](err); {
	case errors.Is(err, ErrNoSpace):
		return nil, fmt.Errorf("%w: %s unpacks to more than half of the %s that %s has free", err, path, humanize.Bytes(free), dir)
	case ofDisk || ctx.Err() != nil:
		return nil, fmt.Errorf("unpack %s: %w", path, err)
	}
	return nil, cannotUnpack(path, err)
}

// copyAtMost copies src to its end, or fails with [ErrNoSpace].
func copyAtMost(ctx context.Context, dst io.Writer, src io.Reader, limit int64) error {
	const piece = 8 << 20
	for ; limit > 0 && ctx.Err() == nil; limit -= piece {
		if _, err := io.CopyN(dst, src, min(limit, piece)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return ErrNoSpace
}
