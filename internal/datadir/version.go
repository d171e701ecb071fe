package datadir

import (
	"fmt"

	"github.com/coreos/go-semver/semver"
)

// Version is a minor version of etcd, which is all that a database records.
// The zero Version is unknown.
type Version struct{ release semver.Version }

var (
	v3_5 = minorVersion(3, 5)
	// newestKnown is the version of the etcd packages that are linked in.
	newestKnown = minorVersion(3, 7)
)

func minorVersion(major, minor int64) Version {
	return Version{semver.Version{Major: major, Minor: minor}}
}

func parseVersion(text string) Version {
	v, err := semver.NewVersion(text)
	// A cluster calls itself 3.0 until its members have agreed on a version.
	if err != nil || v.Major == 3 && v.Minor == 0 {
		return Version{}
	}
	return minorVersion(v.Major, v.Minor)
}

func (v Version) before(w Version) bool { return v.release.LessThan(w.release) }

func (v Version) String() string {
	if v == (Version{}) {
		return "unknown"
	}
	return fmt.Sprintf("%d.%d", v.release.Major, v.release.Minor)
}

// MarshalText implements encoding.TextMarshaler.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }
