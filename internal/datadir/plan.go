package datadir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/storage/wal"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// DefaultBump outruns a cluster that made a thousand writes a second for eleven
// days after the source was last up to date.
const DefaultBump = 1_000_000_000

// Options say what to make of a source.
type Options struct {
	// Out is the new data directory, which must not exist.
	Out string
	// Name and PeerURLs are those of the new cluster's only member. They
	// default to the source's own.
	Name     string
	PeerURLs []string
	// Bump is added to the revision, to put it past any that a client has seen.
	Bump int64
	// EtcdBinary, if set, replays the log in place of the linked-in packages.
	EtcdBinary string

	// record, if set, goes into the output. See [Place.Stage].
	record *membership.RebuildRecord
}

// Plan is a recovery that has passed every check that can be made offline.
type Plan struct {
	// Options has its defaults filled in and its paths made absolute.
	Options
	// Warnings are what to know before agreeing to it.
	Warnings []advice.Finding
	source   *Source
}

// Plan checks that s can be recovered as opts ask. It writes nothing.
func (s *Source) Plan(ctx context.Context, opts Options) (*Plan, error) {
	if newestKnown.before(s.Version) {
		return nil, fmt.Errorf("%s was written by etcd %s, and this quorate knows etcd up to %s", s.Path, s.Version, newestKnown)
	}
	if err := CheckBump(opts.Bump, s.Revision); err != nil {
		return nil, err
	}
	p := &Plan{Options: opts, source: s}
	if err := p.settleMember(); err != nil {
		return nil, err
	}
	if err := p.settleOutput(); err != nil {
		return nil, err
	}
	if p.EtcdBinary != "" {
		var err error
		if p.EtcdBinary, err = checkBinary(ctx, p.EtcdBinary, s.Version); err != nil {
			return nil, err
		}
	}
	if err := s.db.verify(ctx); err != nil {
		return nil, err
	}
	p.noteWarnings()
	return p, nil
}

// CheckBump rejects an [Options.Bump] that a revision cannot take.
func CheckBump(bump, revision int64) error {
	if bump < 1 || bump > math.MaxInt64/2-revision {
		return fmt.Errorf("cannot bump the revision by %d: it must be at least 1, and leave room for later writes", bump)
	}
	return nil
}

func (p *Plan) settleMember() error {
	self := p.source.Self(p.Name)
	p.Name = cmp.Or(p.Name, self.Name)
	if len(p.PeerURLs) == 0 {
		p.PeerURLs = self.PeerURLs
	}
	if p.Name == "" || len(p.PeerURLs) == 0 {
		return fmt.Errorf("%s does not say which member it is for. Pass --name and --peer-url", p.source.Path)
	}
	if strings.ContainsAny(p.Name, ",=") || strings.ContainsFunc(p.Name, unicode.IsControl) {
		return fmt.Errorf("the name %q is not valid in etcd's --initial-cluster, so no member could join", p.Name)
	}
	urls, err := types.NewURLs(p.PeerURLs)
	if err != nil {
		return fmt.Errorf("bad peer URL: %w", err)
	}
	p.PeerURLs = urls.StringSlice()
	return nil
}

func (p *Plan) settleOutput() (err error) {
	if p.Out == "" {
		return errors.New("no output directory was given")
	}
	if p.Out, err = filepath.Abs(p.Out); err != nil {
		return err
	}
	if err := checkAbsent(p.Out); err != nil {
		return err
	}
	s := p.source
	inputs := []string{s.Path}
	if s.log != nil {
		inputs = append(inputs, s.log.dir())
	}
	for _, in := range inputs {
		if isWithin(p.Out, in) && p.record == nil {
			return fmt.Errorf("%s is inside %s, which must not be changed. Choose a directory outside it", p.Out, in)
		}
		if isWithin(in, workspaceDir(p.Out)) {
			return fmt.Errorf("%s belongs to an unfinished run, and this run would delete it", in)
		}
	}
	return CheckSpace(p.Out, room(s.Size, s.pendingBytes))
}

// room is the space that a recovery needs. Replayed values take up to twice their size
// in pages and once more in the log that an etcd binary reads. A new log preallocates
// two files, and bbolt grows in steps of 16 MiB.
func room(database, pending int64) uint64 {
	return uint64(database + 3*pending + 2*wal.SegmentSizeBytes + 16<<20)
}

// corrupt reports whether a CORRUPT alarm names the source, or may.
func (s *Source) corrupt() bool {
	return slices.ContainsFunc(s.db.alarms, func(alarm *etcdserverpb.AlarmMember) bool {
		id := membership.MemberID(alarm.MemberID)
		return alarm.Alarm == etcdserverpb.AlarmType_CORRUPT && (s.log == nil || id == s.MemberID || id == 0)
	})
}

// ReplayMayDiffer reports whether the etcd that wrote the log may judge its pending
// requests otherwise than the one that is linked in.
func (s *Source) ReplayMayDiffer() bool {
	return s.pendingRequests > 0 && (s.Version.before(v3_5) || s.Auth)
}

func (p *Plan) noteWarnings() {
	s := p.source
	note := func(code advice.Code, remedy, format string, args ...any) {
		p.Warnings = append(p.Warnings, advice.Finding{
			Code: code, Severity: advice.Warning, Member: s.MemberID, Message: fmt.Sprintf(format, args...), Remedy: advice.Remedy{Text: remedy},
		})
	}
	if s.ReplayMayDiffer() && p.EtcdBinary == "" {
		const remedy = "To replay the log with the etcd that this member ran, pass --etcd-binary"
		switch {
		case s.Version.before(v3_5):
			note(codeReplayMayDiffer, remedy, "The log's etcd version is %s, but quorate replays it as etcd %s would. The result can differ from what clients were told", s.Version, newestKnown)
		case s.Auth:
			note(codeReplayMayDiffer, remedy, "etcd authentication is on, and permission rules differ between releases. Replay can reject a write that the cluster accepted")
		}
	}
	const another = "If another member still has data, compare the two with quorate inspect"
	if s.log != nil && s.log.snapshot().index > s.AppliedIndex {
		note(codeSourceBehind, "Nothing is lost. If nobody replaced the database with an older copy, check the disk before you use it again",
			"The database ends at entry %d, before the log's snapshot at entry %d, so etcd cannot start on it. The log has all later entries, and they are replayed",
			s.AppliedIndex, s.log.snapshot().index)
	}
	if s.leftOut != nil {
		note(codeLogLeftOut, "If the log can be read, --data-dir keeps them", "The log next to this database is not used, so %s", s.leftOut)
	}
	if s.Removed {
		note(codeSourceRemoved, another, "This member was removed from the cluster, so it has none of the later writes")
	}
	if s.Learner {
		note(codeSourceLearner, another, "This member is a learner. Writes did not wait for it, so it can be far behind")
	}
	if s.corrupt() {
		note(codeSourceCorrupt, another, "A CORRUPT alarm says that this data may differ from the other members'. Recovery clears the alarm, but does not fix its cause")
	}
}
