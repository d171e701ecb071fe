package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// An upgradeRule is what etcd's guide asks of a member before it enters a series.
// etcd itself enforces none of it.
type upgradeRule struct {
	// least is the oldest release that may go there.
	least Release
	// removed are the flags that the series no longer starts with. A * ends a prefix.
	removed []string
}

// upgradeRules has an entry for each series that quorate can judge.
var upgradeRules = map[string]upgradeRule{
	"3.4": {},
	"3.5": {},
	"3.6": {Release{3, 5, 32}, []string{"enable-v2", "experimental-enable-v2v3", "proxy", "proxy-*"}},
	"3.7": {Release{3, 6, 11}, []string{"experimental-*"}},
}

// Upgrade asks whether every cluster may go to a release now. The evidence is what
// [Upgrade.NeedsStore] and its like ask for; what is missing counts as not read.
type Upgrade struct {
	To     Release
	Stores map[membership.MemberRef]Store
	// Flags are the names of those on a member's command line, without dashes.
	Flags map[membership.MemberRef]Reading[[]string]
	// Auth says, by cluster, whether authentication is on.
	Auth map[string]Reading[bool]
}

// Reading is evidence, or why there is none.
type Reading[T any] struct {
	Value   T
	Read    bool
	Problem string
}

// Store is the member list in a member's database. etcd 3.5 goes by another, in its v2
// store, and 3.6 by this one.
type Store = Reading[[]membership.Member]

// An Obstacle stands in the way of an upgrade.
type Obstacle struct {
	Kind    ObstacleKind
	Cluster *membership.Cluster
	Members []*membership.MemberState
	// Release is the one to go to first, and Names are the flags or members at fault.
	Release Release
	Names   []string
	Problem string
}

// ObstacleKind says what an [Obstacle] is.
type ObstacleKind int

// The obstacles.
const (
	UnknownRelease ObstacleKind = iota + 1
	NotHealthy
	UnderNoSpace
	DowngradeUnderWay
	IsDowngrade
	SkipsMinor
	PatchTooOld
	UpgradeUnderWay
	AuthBlocksUpgrade
	StoresDiffer
	EvidenceUnread
	RemovedFlags
)

// UpgradeVerdict is "yes" if there are neither refusals nor obstacles.
type UpgradeVerdict struct {
	Refusals  []*Refusal
	Obstacles []Obstacle
	// Unread are the members whose flags matter, and could not be read.
	Unread []*membership.MemberState
}

// steps is how many series lie between the member's release and the goal.
func (u Upgrade) steps(m *membership.MemberState) int64 {
	if r := ReleaseOf(m); r.Major == u.To.Major {
		return u.To.Minor - r.Minor
	}
	return 0
}

// leaves reports whether the member would go from that series to a later one.
func (u Upgrade) leaves(m *membership.MemberState, series string) bool {
	return ReleaseOf(m).Series() == series && u.steps(m) > 0
}

// NeedsStore reports whether the check depends on the member's [Store].
func (u Upgrade) NeedsStore(m *membership.MemberState) bool { return u.leaves(m, "3.5") }

// NeedsAuth reports whether it depends on the authentication of the member's cluster.
func (u Upgrade) NeedsAuth(m *membership.MemberState) bool { return u.leaves(m, "3.4") }

// NeedsFlags reports whether it depends on the member's flags.
func (u Upgrade) NeedsFlags(m *membership.MemberState) bool { return len(u.removedFlags(m)) > 0 }

func (u Upgrade) removedFlags(m *membership.MemberState) (removed []string) {
	for r := u.To; r.Minor > u.To.Minor-u.steps(m); r.Minor-- {
		removed = append(removed, upgradeRules[r.Series()].removed...)
	}
	return removed
}

// Check returns every obstacle.
func (u Upgrade) Check(v *membership.View) UpgradeVerdict {
	var verdict UpgradeVerdict
	for _, c := range v.Clusters {
		if refusal := cmp.Or(Unproved(c), Untrusted(c)); refusal != nil {
			verdict.Refusals = append(verdict.Refusals, refusal)
		}
	}
	if _, known := upgradeRules[u.To.Series()]; !known {
		verdict.Obstacles = []Obstacle{{Kind: UnknownRelease, Release: u.To}}
		return verdict
	}
	for _, c := range v.Clusters {
		if c.QuorumState == membership.HasQuorum {
			verdict.Obstacles = slices.Concat(verdict.Obstacles, u.stateObstacles(c), u.pathObstacles(c), u.dataObstacles(c), u.flagObstacles(c))
		}
	}
	verdict.Unread = v.Members(func(m *membership.MemberState) bool { return u.NeedsFlags(m) && !u.Flags[m.Ref()].Read })
	return verdict
}

// obstruct returns the obstacle, about the cluster's members that satisfy at, if there are any.
func obstruct(c *membership.Cluster, o Obstacle, at func(*membership.MemberState) bool) []Obstacle {
	if o.Cluster, o.Members = c, seq.Filter(c.Members, at); len(o.Members) == 0 {
		return nil
	}
	return []Obstacle{o}
}

func (u Upgrade) stateObstacles(c *membership.Cluster) []Obstacle {
	downgrading := obstruct(c, Obstacle{Kind: DowngradeUnderWay}, func(m *membership.MemberState) bool { return m.Status.DowngradeTo != "" })
	return slices.Concat(
		obstruct(c, Obstacle{Kind: NotHealthy}, func(m *membership.MemberState) bool { return !m.Healthy() || m.Reserved() }),
		obstruct(c, Obstacle{Kind: UnknownRelease}, func(m *membership.MemberState) bool {
			_, known := upgradeRules[ReleaseOf(m).Series()]
			return m.Healthy() && !known
		}),
		obstruct(c, Obstacle{Kind: UnderNoSpace}, func(*membership.MemberState) bool { return c.Alarmed(membership.NoSpace) }),
		downgrading,
		obstruct(c, Obstacle{Kind: UpgradeUnderWay}, func(m *membership.MemberState) bool {
			storage, err := ParseRelease(m.Status.StorageVersion)
			return downgrading == nil && u.steps(m) > 0 && err == nil && storage.Minor < ReleaseOf(m).Minor
		}))
}

func (u Upgrade) pathObstacles(c *membership.Cluster) []Obstacle {
	all := obstruct(c, Obstacle{Kind: IsDowngrade}, func(m *membership.MemberState) bool { return u.steps(m) < 0 })
	for _, from := range slices.CompactFunc(Releases(c), func(a, b Release) bool { return a.Series() == b.Series() }) {
		next := Release{Major: from.Major, Minor: from.Minor + 1}
		least := upgradeRules[next.Series()].least
		leaving := func(m *membership.MemberState) bool { return u.leaves(m, from.Series()) }
		all = slices.Concat(all,
			obstruct(c, Obstacle{Kind: SkipsMinor, Release: next}, func(m *membership.MemberState) bool { return leaving(m) && u.steps(m) > 1 }),
			obstruct(c, Obstacle{Kind: PatchTooOld, Release: least}, func(m *membership.MemberState) bool { return leaving(m) && ReleaseOf(m).Compare(least) < 0 }))
	}
	return all
}

func (u Upgrade) dataObstacles(c *membership.Cluster) []Obstacle {
	var all []Obstacle
	switch auth := u.Auth[c.Spec.Name]; {
	case !auth.Read:
		all = obstruct(c, Obstacle{Kind: EvidenceUnread, Problem: auth.Problem}, u.NeedsAuth)
	case auth.Value:
		all = obstruct(c, Obstacle{Kind: AuthBlocksUpgrade}, u.NeedsAuth)
	}
	for _, m := range seq.Filter(c.Members, u.NeedsStore) {
		store := u.Stores[m.Ref()]
		o := Obstacle{Kind: StoresDiffer, Cluster: c, Members: []*membership.MemberState{m}, Names: disagreements(c, store.Value)}
		if !store.Read {
			o.Kind, o.Names, o.Problem = EvidenceUnread, nil, store.Problem
		} else if len(o.Names) == 0 {
			continue
		}
		all = append(all, o)
	}
	return all
}

// disagreements names the members that are in only one of the lists, or vote in only one.
func disagreements(c *membership.Cluster, stored []membership.Member) []string {
	listed := seq.Map(c.Members, func(m *membership.MemberState) membership.Member { return m.Member })
	both := slices.Concat(stored, listed)
	var names []string
	for _, m := range both {
		if seq.Count(both, func(other membership.Member) bool { return other.ID == m.ID && other.Learner == m.Learner }) == 1 {
			names = append(names, strings.TrimSpace(m.Name+" "+m.ID.String()))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (u Upgrade) flagObstacles(c *membership.Cluster) (all []Obstacle) {
	for _, m := range c.Members {
		names := seq.Filter(u.Flags[m.Ref()].Value, func(flag string) bool {
			return slices.ContainsFunc(u.removedFlags(m), func(removed string) bool {
				prefix, open := strings.CutSuffix(removed, "*")
				return flag == removed || open && strings.HasPrefix(flag, prefix)
			})
		})
		if len(names) > 0 {
			all = append(all, Obstacle{Kind: RemovedFlags, Cluster: c, Members: []*membership.MemberState{m}, Names: names})
		}
	}
	return all
}
