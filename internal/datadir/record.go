package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/storage/datadir"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// recordPath is beside the log and the database, where etcd ignores it.
func recordPath(dataDir string) string {
	return filepath.Join(datadir.ToMemberDir(dataDir), "quorate-rebuild.json")
}

func (p *Plan) writeRecord(dataDir string, result Result) error {
	if p.record == nil {
		return nil
	}
	p.record.ClusterID, p.record.Revision = result.ClusterID, result.Revision
	return writeFile(recordPath(dataDir), func(f *os.File) error { return json.NewEncoder(f).Encode(p.record) })
}

// readRecord returns nil if there is none.
func readRecord(dataDir string) (*membership.RebuildRecord, error) {
	path := recordPath(dataDir)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil //nolint:nilnil // documented above
	} else if err != nil {
		return nil, err
	}
	var record membership.RebuildRecord
	if err := json.Unmarshal(data, &record); err != nil {
		return nil, fmt.Errorf("%s, the record of a rebuild, cannot be read (%w). If no rebuild is under way, move it away", path, err)
	}
	if record.Version != membership.RebuildRecordVersion {
		return nil, fmt.Errorf("%s has version %d, and this quorate reads version %d. Finish the rebuild with the quorate that began it",
			path, record.Version, membership.RebuildRecordVersion)
	}
	return &record, nil
}

// DropRecord removes a rebuild's record, if there is one.
func (p Place) DropRecord() error {
	path := recordPath(p.DataDir)
	if err := os.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return syncPath(filepath.Dir(path))
}
