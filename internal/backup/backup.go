// Package backup saves etcd snapshots in a store, and gets them back.
//
// A backup is two files: an ordinary snapshot, which may be encrypted with age, and
// a record of it. The record is written last and removed first, so whatever stops a
// run, every backup that is listed is whole. Package catalog makes the decisions.
package backup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/quorate-etcd/quorate/internal/backup/catalog"
	"github.com/quorate-etcd/quorate/internal/backup/store"
)

const (
	// maxRecordSize leaves room for hundreds of post-quantum recipients.
	maxRecordSize = 1 << 20
	// readers is how many records are fetched at once.
	readers = 16
)

// A Backup is a record, with the path or URL of its snapshot.
type Backup struct {
	Path string `json:"path"`
	catalog.Record
}

// A Listing is a store's catalog at one moment.
type Listing struct {
	Store store.Store
	catalog.Catalog
}

// List reads every record of a store. A record that makes no sense is a flaw in the
// catalog, but one that cannot be fetched is an error.
func List(ctx context.Context, s store.Store) (Listing, error) {
	sizes, err := s.List(ctx)
	if err != nil {
		return Listing{}, err
	}
	var mu sync.Mutex
	records := map[string][]byte{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for name := range sizes {
		file, isRecord := catalog.FileOf(name)
		if !isRecord {
			continue
		}
		group.Go(func() error {
			data, err := readRecord(ctx, s, file)
			if errors.Is(err, fs.ErrNotExist) {
				return nil // it was pruned just now
			}
			mu.Lock()
			defer mu.Unlock()
			records[file] = data
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Listing{}, err
	}
	return Listing{s, catalog.New(sizes, records)}, nil
}

func readRecord(ctx context.Context, s store.Store, file string) ([]byte, error) {
	content, _, err := s.Open(ctx, catalog.RecordName(file))
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, maxRecordSize))
}

// Only returns the part of the listing that is about one cluster, or all of it for no name.
func (l Listing) Only(cluster string) Listing { return Listing{l.Store, l.Catalog.Only(cluster)} }

// Backup gives a record its place.
func (l Listing) Backup(r catalog.Record) Backup { return Backup{l.Store.Locate(r.File), r} }

// File returns a record's snapshot.
func (l Listing) File(r catalog.Record) File { return File{l.Store, r.File, &r} }
