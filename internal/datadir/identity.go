package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"google.golang.org/protobuf/proto"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// ErrNoData means that a directory is missing or holds no write-ahead log,
// which is how etcd itself tells that a member has never started there.
var ErrNoData = errors.New("no etcd data")

// Identity says whose data a directory holds.
type Identity struct {
	ClusterID membership.ClusterID `json:"clusterID"`
	MemberID  membership.MemberID  `json:"memberID"`
}

// ReadIdentity returns the identity in the write-ahead log of dataDir. It reads
// two records and takes no lock, so it works while etcd runs. For a member
// started with --wal-dir, pass that directory instead.
func ReadIdentity(dataDir string) (Identity, error) {
	files, err := logFiles(datadir.ToWALDir(dataDir))
	if err == nil && len(files) == 0 {
		files, err = logFiles(dataDir)
	}
	if err != nil {
		return Identity{}, err
	}
	if len(files) == 0 {
		return Identity{}, fmt.Errorf("%w in %s", ErrNoData, dataDir)
	}
	// Every file repeats the identity, and a running etcd purges the oldest.
	return readFileIdentity(files[len(files)-1])
}

// logFiles returns the paths of the log's files, oldest first.
func logFiles(walDir string) ([]string, error) {
	entries, err := os.ReadDir(walDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var paths []string
	for _, e := range entries {
		if _, _, ok := parseLogName(e.Name()); ok {
			paths = append(paths, filepath.Join(walDir, e.Name()))
		}
	}
	return paths, nil
}

// readFileIdentity reads the checksum seed and metadata that open a log file.
func readFileIdentity(path string) (Identity, error) {
	f, err := os.Open(path)
	if err != nil {
		return Identity{}, err
	}
	defer f.Close()
	decoder := wal.NewDecoder(fileutil.NewFileReader(f))
	var rec walpb.Record
	if err = decoder.Decode(&rec); err == nil && rec.GetType() == wal.CrcType {
		decoder.UpdateCRC(rec.GetCrc())
		err = decoder.Decode(&rec)
	}
	if err != nil {
		return Identity{}, damaged(path, "it does not begin as an etcd log does (%v)", err)
	}
	var md etcdserverpb.Metadata
	if rec.GetType() != wal.MetadataType || proto.Unmarshal(rec.Data, &md) != nil || md.GetNodeID() == 0 {
		return Identity{}, damaged(path, "it does not say which member wrote it")
	}
	return Identity{membership.ClusterID(md.GetClusterID()), membership.MemberID(md.GetNodeID())}, nil
}
