package etcdadmin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/errgroup"

	"github.com/quorate-etcd/quorate/internal/membership"
)

const (
	// hashAttempts is how often the voters are hashed while compactions come between.
	hashAttempts = 8
	// hashPause lets a compaction reach every voter before the next attempt.
	hashPause = 100 * time.Millisecond
)

// errCompacting is for hashes that cannot be compared: a compaction changes the hash
// of an unchanged revision.
var errCompacting = errors.New("the members are not compacted to the same revision")

// hashAll compares the voters' data by its hashes, whatever their revisions suggest.
// A difference is reported only once it has been seen twice (rule 19).
func (c *Cluster) hashAll(ctx context.Context, voters []voter) membership.Comparison {
	suspected, problem := false, errCompacting
	for range hashAttempts {
		comparison, err := c.hashOnce(ctx, voters)
		switch {
		case errors.Is(err, errCompacting):
			problem = err
		case err != nil:
			return membership.Comparison{Thorough: true, Problem: err.Error()}
		case comparison.Unanimous(), suspected:
			return comparison
		default:
			suspected = true
		}
		pause(ctx, hashPause)
	}
	return membership.Comparison{Thorough: true, Problem: problem.Error()}
}

// hashOnce as a rule hashes one voter at a time, since that stalls the writes through it. The
// revision is one that each has been asked to reach, by a linearizable read.
func (c *Cluster) hashOnce(ctx context.Context, voters []voter) (membership.Comparison, error) {
	earlier, later, err := c.revisionsTwice(ctx, voters)
	if err != nil {
		return membership.Comparison{}, err
	}
	comparison := membership.Comparison{Thorough: true, Revision: slices.Max(earlier), Copies: make([]membership.Copy, len(voters))}
	group, ctx := errgroup.WithContext(ctx)
	if !c.cfg.HashTogether {
		group.SetLimit(1)
	}
	for i, v := range voters {
		data := &comparison.Copies[i]
		if *data = (membership.Copy{Member: v.id, Revision: later[i]}); data.Revision >= comparison.Revision {
			group.Go(func() (err error) {
				data.Digest, err = v.freshDigest(ctx, comparison.Revision, data.Revision)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return comparison, err
	}
	var compactions []int64
	for _, data := range comparison.Copies {
		if data.Revision >= comparison.Revision {
			compactions = append(compactions, data.Digest.Compacted)
		}
	}
	if len(slices.Compact(slices.Clone(compactions))) > 1 {
		return comparison, fmt.Errorf("%w, but to %d", errCompacting, compactions)
	}
	return comparison, nil
}

// freshDigest hashes a voter whose latest revision is known. Asked by number for the
// revision of its last compaction, a member answers from a cache unless it has restarted
// since. So an idle one is asked for its latest, which it always computes.
func (v voter) freshDigest(ctx context.Context, revision, latest int64) (membership.Digest, error) {
	ctx, cancel := context.WithTimeout(ctx, hashTimeout)
	defer cancel()
	var reply *pb.HashKVResponse
	var err error
	if latest == revision {
		reply, err = pb.NewMaintenanceClient(v).HashKV(ctx, &pb.HashKVRequest{})
	}
	if err == nil && reply.GetHeader().GetRevision() != revision {
		reply, err = pb.NewMaintenanceClient(v).HashKV(ctx, &pb.HashKVRequest{Revision: revision})
	}
	switch {
	case is(err, rpctypes.ErrCompacted):
		return membership.Digest{}, fmt.Errorf("%w: %s keeps compacting the revision that is being compared", errCompacting, v.url)
	case denied(err):
		return membership.Digest{}, errors.New(describeDenial(err, v.cluster.cfg.User))
	}
	return membership.Digest{Hash: reply.GetHash(), Compacted: reply.GetCompactRevision()}, v.failed(err)
}
