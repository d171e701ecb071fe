package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

const (
	apiVersion = "quorate/v1"
	kind       = "Backup"
	// recordSuffix makes the name of a record from that of its snapshot.
	recordSuffix = ".json"
	timeLayout   = "20060102T150405.000Z"
)

// A Record describes one backup. It is stored beside the snapshot, and last, so a
// snapshot that has none is not a backup.
type Record struct {
	History
	Position
	// Member is the one that sent the snapshot, and EtcdVersion its release.
	Member      string `json:"member"`
	EtcdVersion string `json:"etcdVersion"`
	// Time is when that member was proved current.
	Time time.Time `json:"time"`
	// File is the snapshot's name in the store. Size and SHA256 are those of the
	// file as it is stored, encrypted or not.
	File   string `json:"file"`
	Size   int64  `json:"sizeBytes"`
	SHA256 string `json:"sha256"`
	// EncryptedTo has the age recipients, so that the right key can be found.
	EncryptedTo []string `json:"encryptedTo,omitempty"`
}

// A History is an unbroken run of one cluster's data. Within it, a later backup
// holds every write that an earlier one does.
type History struct {
	Cluster   string               `json:"cluster"`
	ClusterID membership.ClusterID `json:"clusterID"`
	// Generation starts at 1, and rises when the cluster goes back under the same ID.
	// It is stored, because pruning removes the backups that would show the step back.
	Generation int `json:"generation"`
}

// A Position is how far a cluster had got.
type Position struct {
	Revision int64 `json:"revision"`
	// RaftIndex starts again after a restore, even one that raises the revision.
	RaftIndex uint64 `json:"raftIndex"`
}

func (p Position) behind(other Position) bool {
	return p.Revision < other.Revision || p.RaftIndex < other.RaftIndex
}

// compare orders the backups of one cluster ID. Clocks only break ties, since the
// backups may come from several hosts.
func compare(a, b Record) int {
	return cmp.Or(cmp.Compare(a.Generation, b.Generation), cmp.Compare(a.Revision, b.Revision),
		cmp.Compare(a.RaftIndex, b.RaftIndex), a.Time.Compare(b.Time), cmp.Compare(a.File, b.File))
}

// FileName names a snapshot, so that a cluster's names sort by time. The nonce keeps
// it apart from those of other savers and other tools.
func FileName(cluster string, taken time.Time, nonce uint32, encrypted bool) string {
	name := fmt.Sprintf("%s-%s-%08x.db", url.PathEscape(cluster), taken.UTC().Format(timeLayout), nonce)
	if encrypted {
		name += ".age"
	}
	return name
}

var fileName = regexp.MustCompile(`^([^/]+)-(\d{8}T\d{6}\.\d{3}Z)-[0-9a-f]{8}\.db(?:\.age)?$`)

// parseFileName is the reverse of [FileName].
func parseFileName(file string) (cluster string, taken time.Time, ok bool) {
	parts := fileName.FindStringSubmatch(file)
	if parts == nil {
		return "", time.Time{}, false
	}
	cluster, nameErr := url.PathUnescape(parts[1])
	taken, timeErr := time.Parse(timeLayout, parts[2])
	return cluster, taken, nameErr == nil && timeErr == nil
}

// RecordName returns the name of a snapshot's record.
func RecordName(file string) string { return file + recordSuffix }

// FileOf returns the snapshot that name is the record of, if it is named as one.
func FileOf(name string) (file string, isRecord bool) {
	file, isRecord = strings.CutSuffix(name, recordSuffix)
	_, _, ours := parseFileName(file)
	return file, isRecord && ours
}

type format struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// Encode returns the record as it is stored.
func (r Record) Encode() ([]byte, error) {
	data, err := json.MarshalIndent(struct {
		format
		Record
	}{format{apiVersion, kind}, r}, "", "  ")
	return append(data, '\n'), err
}

var digest = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Decode reads the record of file. It accepts none that is about another file, so
// no record can make pruning remove what is not its own.
func Decode(file string, data []byte) (r Record, err error) {
	var f format
	if err := json.Unmarshal(data, &f); err != nil {
		return r, err
	}
	if f != (format{apiVersion, kind}) {
		return r, fmt.Errorf("it is a %q of %q, and this quorate reads a %q of %q", f.Kind, f.APIVersion, kind, apiVersion)
	}
	if err := json.Unmarshal(data, &r); err != nil {
		return r, err
	}
	switch cluster, _, _ := parseFileName(file); {
	case r.File != file || r.Cluster != cluster:
		return r, fmt.Errorf("it describes %q of the cluster %q", r.File, r.Cluster)
	case r.ClusterID == 0 || r.Generation < 1 || r.Revision < 1 || r.RaftIndex < 1 || r.Time.IsZero() || r.Size < 1 || !digest.MatchString(r.SHA256):
		return r, errors.New("a field is missing or out of range")
	}
	return r, nil
}
