// Package store keeps files in a directory or an S3 bucket. It knows nothing of
// what they hold.
package store

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// ErrBusy means that another process holds a store's lock.
var ErrBusy = errors.New("another backup is being saved")

// A Store is a flat set of files. Errors name the place, and a missing file is
// [io/fs.ErrNotExist].
type Store interface {
	// Locate returns the path or URL of a file, or for "" that of the store.
	Locate(name string) string
	// List returns the size of each file, by name. It does not look into folders.
	List(ctx context.Context) (map[string]int64, error)
	// Open returns a file's content and size.
	Open(ctx context.Context, name string) (io.ReadCloser, int64, error)
	// Put stores a new file of that size, or of any if it is negative. No part of the
	// file can be seen before all of it is durable.
	Put(ctx context.Context, name string, content io.Reader, size int64) error
	// Remove succeeds if the file is gone already.
	Remove(ctx context.Context, name string) error
	// Lock keeps other writers out, or fails with [ErrBusy].
	Lock(ctx context.Context) (unlock func(), err error)
}

// IsS3 reports whether a location is written as s3://BUCKET/PREFIX.
func IsS3(location string) bool { return strings.HasPrefix(strings.ToLower(location), s3Scheme) }

// Open returns the store at a path or an s3:// URL, which it does not yet look at.
func Open(ctx context.Context, location string, opts S3Options) (Store, error) {
	if IsS3(location) {
		return openBucket(ctx, location, opts)
	}
	return Dir(location), nil
}

// Find is [Open] for a location that may also be one file. It then returns that
// file's name, and the store around it.
func Find(ctx context.Context, location string, opts S3Options) (s Store, name string, err error) {
	if IsS3(location) {
		b, err := openBucket(ctx, location, opts)
		if err != nil {
			return nil, "", err
		}
		return b.find(ctx)
	}
	info, err := os.Stat(location)
	if err != nil || info.IsDir() {
		return Dir(location), "", err
	}
	dir, name := filepath.Split(location)
	return Dir(dir), name, nil
}

// Interruptible returns a reader that fails once ctx has ended.
func Interruptible(ctx context.Context, r io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return r.Read(p)
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
