package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/quorate-etcd/quorate/internal/backup/catalog"
	"github.com/quorate-etcd/quorate/internal/backup/store"
)

// Find returns the one file that a path or URL names, or else the backups in the store
// that it names, of which there must be one. A cluster, if named, must be theirs.
func Find(ctx context.Context, location, cluster string, opts store.S3Options) (*File, Listing, error) {
	s, name, err := store.Find(ctx, location, opts)
	if err != nil {
		return nil, Listing{}, err
	}
	if name != "" {
		file, err := findFile(ctx, s, name, cluster)
		return file, Listing{}, err
	}
	listing, err := List(ctx, s)
	switch {
	case err != nil:
	case listing.Empty():
		err = fmt.Errorf("%s is not a file, and has no backup that quorate saved. For any other snapshot, as of k3s, RKE2 or kops, give the file itself", s.Locate(""))
	case listing.Only(cluster).Empty():
		err = fmt.Errorf("%s has no backup of %q. It has backups of %s", s.Locate(""), cluster, strings.Join(listing.Clusters(), ", "))
	}
	return nil, listing.Only(cluster), err
}

// findFile also accepts the name of a backup's record.
func findFile(ctx context.Context, s store.Store, name, cluster string) (*File, error) {
	if file, isRecord := catalog.FileOf(name); isRecord {
		name = file
	}
	f := &File{store: s, name: name}
	if _, ours := catalog.FileOf(catalog.RecordName(name)); !ours {
		return f, nil
	}
	// A snapshot has a checksum of its own, so one that is asked for by name can do
	// without a record, or with one that makes no sense.
	data, err := readRecord(ctx, s, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if r, err := catalog.Decode(name, data); err == nil {
		f.Record = &r
	}
	if f.Record != nil && cluster != "" && f.Record.Cluster != cluster {
		return nil, fmt.Errorf("%s is a backup of %s, not of %s", f.Path(), f.Record.Cluster, cluster)
	}
	return f, nil
}
