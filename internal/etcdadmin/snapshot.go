package etcdadmin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/status"
)

// snapshotStall is how long a snapshot may go without a byte. A frozen member
// keeps its connection open for ever.
const snapshotStall = 30 * time.Second

var errStalled = fmt.Errorf("nothing arrived for %s", snapshotStall)

// Snapshot writes to w the database of the member at url, followed by etcd's
// checksum of it. The member needs no quorum, and must just have been observed.
// progress hears how many bytes have come, of how many.
func (c *Cluster) Snapshot(ctx context.Context, url string, w io.Writer, progress func(done, total uint64)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(snapshotStall, func() { cancel(errStalled) })
	defer stall.Stop()

	stream, err := pb.NewMaintenanceClient(c.conn(url)).Snapshot(ctx, &pb.SnapshotRequest{})
	for done := uint64(0); err == nil; {
		var piece *pb.SnapshotResponse
		if piece, err = stream.Recv(); err != nil {
			break
		}
		stall.Stop() // a slow disk is not the member's silence
		if _, err := w.Write(piece.GetBlob()); err != nil {
			return err
		}
		done += uint64(len(piece.GetBlob()))
		progress(done, done+piece.GetRemainingBytes())
		stall.Reset(snapshotStall)
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s: %w", url, context.Cause(ctx))
	case denied(err):
		return fmt.Errorf("%s: a snapshot needs etcd's root role: %s", url, status.Convert(err).Message())
	}
	return fmt.Errorf("%s: %s", url, status.Convert(err).Message())
}
