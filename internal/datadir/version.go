package datadir

import "fmt"

// Version is a minor version of etcd, which is all that a database records.
// The zero Version is unknown.
type Version struct{ major, minor int }

var (
	v3_5 = Version{3, 5}
	// newestKnown is the version of the etcd packages that are linked in.
	newestKnown = Version{3, 7}
)

func parseVersion(text string) Version {
	var v Version
	// A cluster calls itself 3.0 until its members have agreed on a version.
	if _, err := fmt.Sscanf(text, "%d.%d", &v.major, &v.minor); err != nil || v == (Version{3, 0}) {
		return Version{}
	}
	return v
}

func (v Version) before(w Version) bool {
	return v.major < w.major || v.major == w.major && v.minor < w.minor
}

func (v Version) String() string {
	if v == (Version{}) {
		return "unknown"
	}
	return fmt.Sprintf("%d.%d", v.major, v.minor)
}

// MarshalText implements encoding.TextMarshaler.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }
