package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// This file decides which data the new cluster starts from.

// RebuildRecordLife is how long a cluster that has quorum counts as a rebuild that was
// interrupted. After that, its record is one that somebody left behind.
const RebuildRecordLife = 24 * time.Hour

// contenders returns the sites whose data no rebuild has passed over yet.
func (r *rebuilder) contenders() []*membership.Site {
	reached := r.Reached()
	return seq.Filter(reached, func(s *membership.Site) bool {
		return s.Disk.HasData() && !slices.ContainsFunc(reached, func(by *membership.Site) bool {
			return by != s && by.Disk.Record != nil && by.Disk.Record.Supersedes(&s.Disk)
		})
	})
}

// findInterrupted takes up a rebuild whose new cluster has quorum, or will have as soon
// as it is started. Any other record is of a cluster that needs a rebuild itself.
func (r *rebuilder) findInterrupted() {
	for _, s := range r.contenders() {
		record := s.Disk.Record
		if record == nil || !r.asksFor(s) {
			continue
		}
		serving := slices.ContainsFunc(r.Observation.Answers, func(a membership.Answer) bool { return a.Linearizable && a.ClusterID == record.ClusterID })
		recent := r.survey.At.Sub(record.Began) < RebuildRecordLife
		startable := !s.Disk.Grown && s.Disk.Damage == "" && slices.Equal(record.PeerURLs, r.PeerURLs(s))
		if serving && recent || !serving && startable {
			r.Source, r.Basis, r.Record, r.serving = s, Interrupted, *record, serving
			return
		}
	}
}

// asksFor reports whether the request could have led to a site's record.
func (r *rebuilder) asksFor(s *membership.Site) bool {
	if record := s.Disk.Record; r.Snapshot != nil {
		return record.Origin == r.Snapshot.Stamp && record.SnapshotRevision == r.Snapshot.Revision
	}
	return r.req.From == "" || s.Machine.IsCalled(r.req.From)
}

func usable(s *membership.Site) bool { return s.Disk.Damage == "" && !s.Disk.Corrupt }

func (r *rebuilder) chooseSource() *RebuildRefusal {
	var refusal *RebuildRefusal
	switch {
	case r.Basis == Interrupted:
		return r.checkNothingNewer()
	case r.Snapshot != nil:
		refusal = r.chooseSnapshot()
	case r.req.From != "":
		refusal = r.chooseFrom()
	default:
		refusal = r.chooseNewest()
	}
	if refusal == nil {
		r.draftRecord()
	}
	return refusal
}

// joined reports whether a site's data is that of a member which the new cluster has added.
func (r *rebuilder) joined(s *membership.Site) bool {
	return r.isNew(s.Disk.ClusterID) && s.Disk.MemberID != r.Source.Disk.MemberID
}

// checkNothingNewer refuses to go on over data that the interrupted rebuild did not
// see: a machine has come back, or the old cluster has run since.
func (r *rebuilder) checkNothingNewer() *RebuildRefusal {
	r.PassedOver = seq.Filter(r.contenders(), func(s *membership.Site) bool { return s != r.Source && !r.joined(s) })
	if len(r.PassedOver) > 0 && r.req.From == "" && !r.req.OverData {
		return &RebuildRefusal{Cause: RivalData, Sites: r.PassedOver, Best: r.Source}
	}
	return nil
}

func (r *rebuilder) chooseSnapshot() *RebuildRefusal {
	r.Source, r.Basis, r.PassedOver = seq.Find(r.Reached(), stays), SnapshotOf, r.contenders()
	if r.req.OverData {
		return nil
	}
	return refuseSites(SnapshotOverData, r.PassedOver)
}

func (r *rebuilder) chooseFrom() *RebuildRefusal {
	named := seq.Filter(r.Sites, func(s *membership.Site) bool { return s.Machine.IsCalled(r.req.From) })
	if len(named) == 0 || named[0].Disk.Last.Index == 0 || named[0].Disk.Damage != "" {
		return &RebuildRefusal{Cause: UnusableFrom, Name: r.req.From, Sites: named}
	}
	r.Source, r.Basis = named[0], NamedData
	r.PassedOver = seq.Filter(r.contenders(), r.mayHoldMore)
	return nil
}

// mayHoldMore reports whether a site may have a committed write that the source lacks.
func (r *rebuilder) mayHoldMore(s *membership.Site) bool {
	source := &r.Source.Disk
	return s != r.Source && (s.Disk.EndUnknown || s.Disk.Last.Compare(source.Last) > 0 || !source.SharesHistory(&s.Disk))
}

// chooseNewest takes the log that holds every other's committed entries, or refuses.
func (r *rebuilder) chooseNewest() *RebuildRefusal {
	contenders := r.contenders()
	whole := seq.Filter(contenders, usable)
	if len(whole) == 0 {
		return cmp.Or(refuseSites(DamagedData, contenders), &RebuildRefusal{Cause: NoData})
	}
	best := slices.MinFunc(whole, func(a, b *membership.Site) int {
		return cmp.Or(b.Disk.Last.Compare(a.Disk.Last), seq.TrueFirst(stays(a), stays(b)), seq.TrueFirst(a.Disk.Votes(), b.Disk.Votes()))
	})
	r.Source, r.Basis = best, NewestLog
	if doubts := seq.Filter(contenders, r.mayHoldMore); slices.ContainsFunc(doubts, usable) {
		return &RebuildRefusal{Cause: RivalData, Sites: doubts, Best: best}
	} else if len(doubts) > 0 {
		return &RebuildRefusal{Cause: DamagedData, Sites: doubts, Best: best}
	}
	switch data := &best.Disk; {
	case data.Record != nil: // an earlier rebuild has made these checks
	case r.Spec.ID != 0 && data.ClusterID != r.Spec.ID:
		return refuseSites(OtherCluster, []*membership.Site{best})
	case len(data.Members)+len(data.Removed) == 1 && len(r.Sites) > 1:
		return refuseSites(SelfStarted, []*membership.Site{best})
	}
	return nil
}

// Data is what the new cluster is made of.
func (c *ClusterRebuild) Data() *membership.Disk {
	if c.Basis == SnapshotOf {
		return c.Snapshot
	}
	return &c.Source.Disk
}

func (r *rebuilder) draftRecord() {
	data := r.Data()
	r.Record = membership.RebuildRecord{
		Version: membership.RebuildRecordVersion, Began: r.survey.At, PeerURLs: r.PeerURLs(r.Source), Origin: data.Stamp,
		Members: seq.Map(r.oldMembers(), func(m membership.Member) membership.StoredMember { return membership.StoredMember(m) }),
	}
	if r.Basis == SnapshotOf {
		r.Record.SnapshotRevision = data.Revision
	}
	for _, s := range r.Reached() {
		if r.Outrun = max(r.Outrun, s.Disk.Revision); &s.Disk != data && s.Disk.HasData() {
			r.Record.Rejected = append(r.Record.Rejected, s.Disk.Stamp)
		}
	}
	r.weighOldVoters(data)
}

// checkRoom makes sure that each machine can take a member. The old data stays on its
// disk, and a snapshot is first copied to the source's.
func (r *rebuilder) checkRoom() *RebuildRefusal {
	if r.Basis == Interrupted {
		return nil
	}
	for _, s := range r.Reached() {
		need := r.Data().Room
		if s == r.Source && r.Basis == SnapshotOf {
			need *= 2
		}
		switch {
		case s != r.Source && !stays(s):
		case len(r.PeerURLs(s)) == 0:
			return refuseSites(NoAddress, []*membership.Site{s})
		case s.Host.FreeBytes < need:
			return &RebuildRefusal{Cause: NoRoom, Sites: []*membership.Site{s}, Bytes: need}
		}
	}
	return nil
}
