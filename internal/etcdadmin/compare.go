package etcdadmin

import (
	"context"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// hashTimeout is for one member. Hashing reads the whole database.
const hashTimeout = 3 * time.Minute

type voter struct {
	id membership.MemberID
	*memberConn
}

// compare finds out whether voters hold the same data (rule 19). A linearizable
// read gives at least the revision of any that ended before it began. Only if one
// does not are they hashed, since that stalls the member's writes.
func (c *Cluster) compare(ctx context.Context, voters []voter) membership.Comparison {
	earlier, later, err := c.revisionsTwice(ctx, voters)
	if err != nil {
		return membership.Comparison{Problem: err.Error()}
	}
	comparison := membership.Comparison{Revision: slices.Max(earlier)}
	if slices.Min(later) >= comparison.Revision {
		return comparison
	}
	// A compaction changes the hash, and reaches one member before another.
	for range 2 {
		comparison.Copies = nil
		compactions := map[int64]bool{}
		for i, v := range voters {
			digest, err := v.digest(ctx, comparison.Revision)
			if err != nil {
				return membership.Comparison{Problem: err.Error()}
			}
			if digest != (membership.Digest{}) {
				compactions[digest.Compacted] = true
			}
			comparison.Copies = append(comparison.Copies, membership.Copy{Member: v.id, Revision: later[i], Digest: digest})
		}
		if len(compactions) == 1 {
			break
		}
	}
	return comparison
}

// revisionsTwice reads every voter's revision, and when all have answered, does so again.
func (c *Cluster) revisionsTwice(ctx context.Context, voters []voter) (earlier, later []int64, err error) {
	if earlier, err = c.revisions(ctx, voters); err == nil {
		later, err = c.revisions(ctx, voters)
	}
	return earlier, later, err
}

// revisions makes a linearizable read through each voter.
func (c *Cluster) revisions(ctx context.Context, voters []voter) ([]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.ProbeTimeout)
	defer cancel()
	revisions := make([]int64, len(voters))
	var group errgroup.Group
	for i, v := range voters {
		group.Go(func() error {
			reply, err := pb.NewKVClient(v).Range(ctx, &pb.RangeRequest{Key: []byte(lockPrefix), CountOnly: true})
			revisions[i] = reply.GetHeader().GetRevision()
			return v.failed(err)
		})
	}
	return revisions, group.Wait()
}

// digest is zero if the voter has not reached the revision.
func (v voter) digest(ctx context.Context, revision int64) (membership.Digest, error) {
	ctx, cancel := context.WithTimeout(ctx, hashTimeout)
	defer cancel()
	reply, err := pb.NewMaintenanceClient(v).HashKV(ctx, &pb.HashKVRequest{Revision: revision})
	switch {
	case is(err, rpctypes.ErrFutureRev):
		return membership.Digest{}, nil
	case is(err, rpctypes.ErrCompacted):
		// It has reached the revision, which is as much as can be compared.
		return membership.Digest{Compacted: revision}, nil
	}
	return membership.Digest{Hash: reply.GetHash(), Compacted: reply.GetCompactRevision()}, v.failed(err)
}

func (v voter) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s", v.url, status.Convert(err).Message())
}
