package membership

import (
	"fmt"
	"strconv"
	"strings"
)

// MemberID identifies a member within its cluster. Zero is no member. IDs use
// all 64 bits, so every output writes them as hex text and never as numbers.
type MemberID uint64

func (id MemberID) String() string { return formatID(uint64(id)) }

// MarshalText implements encoding.TextMarshaler.
func (id MemberID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *MemberID) UnmarshalText(text []byte) error { return parseID(string(text), (*uint64)(id)) }

// ClusterID identifies an etcd cluster. Zero is no cluster.
type ClusterID uint64

func (id ClusterID) String() string { return formatID(uint64(id)) }

// MarshalText implements encoding.TextMarshaler.
func (id ClusterID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ClusterID) UnmarshalText(text []byte) error { return parseID(string(text), (*uint64)(id)) }

// MemberRef names one member of one of a control plane's clusters.
type MemberRef struct {
	Cluster string
	ID      MemberID
}

// formatID spells an ID as etcd does: lower-case hex, not padded.
func formatID(id uint64) string {
	if id == 0 {
		return ""
	}
	return strconv.FormatUint(id, 16)
}

func parseID(text string, id *uint64) error {
	if text == "" {
		*id = 0
		return nil
	}
	n, err := strconv.ParseUint(strings.TrimPrefix(text, "0x"), 16, 64)
	if err != nil {
		return fmt.Errorf("%q is not an ID of up to 16 hex digits", text)
	}
	*id = n
	return nil
}
