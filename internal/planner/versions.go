package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/go-semver/semver"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Release is a version of etcd. The zero value is an unknown one.
type Release struct{ Major, Minor, Patch int64 }

// ParseRelease reads 3.6.5, v3.6.5, or an image's tag such as 3.6.5-0.
func ParseRelease(text string) (Release, error) {
	v, err := semver.NewVersion(strings.TrimPrefix(text, "v"))
	if err != nil {
		return Release{}, fmt.Errorf("%q is not a version of etcd with three numbers, such as 3.6.17", text)
	}
	return Release{v.Major, v.Minor, v.Patch}, nil
}

// ReleaseOf returns the release that a member runs. It is zero if the member has not said.
func ReleaseOf(m *membership.MemberState) Release {
	r, _ := ParseRelease(m.Status.Version) // what is not a version is unknown
	return r
}

func (r Release) String() string { return fmt.Sprintf("%d.%d.%d", r.Major, r.Minor, r.Patch) }

// Series is the release without its patch, such as "3.6".
func (r Release) Series() string { return fmt.Sprintf("%d.%d", r.Major, r.Minor) }

// Compare orders releases, the oldest first.
func (r Release) Compare(other Release) int {
	return slices.Compare([]int64{r.Major, r.Minor, r.Patch}, []int64{other.Major, other.Minor, other.Patch})
}

// Releases returns those that a cluster's members are known to run, the oldest first.
func Releases(c *membership.Cluster) []Release {
	var all []Release
	for _, m := range c.Members {
		if r := ReleaseOf(m); r != (Release{}) {
			all = append(all, r)
		}
	}
	slices.SortFunc(all, Release.Compare)
	return slices.Compact(all)
}

// Fault is a known fault of etcd that can damage data, or show wrong data.
type Fault int

// The faults, the worst first.
const (
	InconsistentAfterCrash Fault = iota + 1
	DivergesAfterDefragCrash
	CorruptedByDefragDuringSnapshot
	StaleReads
)

// fixes has, for each series that a fault is in, the first release without it. The
// source is etcd's changelogs, to August 2026.
var fixes = map[Fault][]Release{
	InconsistentAfterCrash:          {{3, 5, 3}},
	DivergesAfterDefragCrash:        {{3, 5, 6}},
	CorruptedByDefragDuringSnapshot: {{3, 4, 38}, {3, 5, 23}, {3, 6, 5}},
	StaleReads:                      {{3, 4, 42}, {3, 5, 28}, {3, 6, 9}},
}

// Faults returns the release's known faults, and the first of its series that has none.
func (r Release) Faults() (faults []Fault, fixed Release) {
	fixed = r
	for fault, releases := range fixes {
		for _, fix := range releases {
			if fix.Series() == r.Series() && r.Patch < fix.Patch {
				faults, fixed.Patch = append(faults, fault), max(fixed.Patch, fix.Patch)
			}
		}
	}
	slices.Sort(faults)
	return faults, fixed
}
