package etcdadmin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/status"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

const (
	// reservationPrefix is followed by MACHINE/HOLDER in every version, so that a record
	// which is not understood still says whom to count as down (rule 13).
	reservationPrefix = "/quorate/reservations/"
	// reservationVersion changes only if a field changes its meaning.
	reservationVersion = 1
	// leaseSlack is by how much a lease may differ from its record and still agree with it.
	leaseSlack = 5 * time.Second
)

// storedReservation is the value at a reservation's key.
type storedReservation struct {
	Version int                  `json:"version"`
	Cluster membership.ClusterID `json:"cluster"`
	Member  membership.MemberID  `json:"member"`
	Until   time.Time            `json:"until"`
	Process membership.Process   `json:"process,omitempty"`
	WasDown bool                 `json:"wasDown,omitempty"`
}

func decodeReservation(kv *mvccpb.KeyValue) membership.Reservation {
	unescape := func(text string) string {
		if plain, err := url.PathUnescape(text); err == nil {
			return plain
		}
		return text
	}
	machine, holder, _ := strings.Cut(strings.TrimPrefix(string(kv.GetKey()), reservationPrefix), "/")
	r := membership.Reservation{Key: string(kv.GetKey()), Lease: membership.LeaseID(kv.GetLease()), Machine: unescape(machine), Holder: unescape(holder)}
	if s := (storedReservation{}); json.Unmarshal(kv.GetValue(), &s) == nil && s.Version == reservationVersion {
		r.Cluster, r.Member, r.Until, r.Process, r.WasDown = s.Cluster, s.Member, s.Until, s.Process, s.WasDown
	}
	return r
}

// readReservations makes a linearizable read.
func (l *memberConn) readReservations(ctx context.Context) ([]membership.Reservation, error) {
	reply, err := pb.NewKVClient(l).Range(ctx, &pb.RangeRequest{Key: []byte(reservationPrefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(reservationPrefix))})
	var all []membership.Reservation
	for _, kv := range reply.GetKvs() {
		all = append(all, decodeReservation(kv))
	}
	return all, err
}

// timeReservations asks a leader how long each lease has left. An election starts them all afresh.
func (l *memberConn) timeReservations(ctx context.Context, all []membership.Reservation) {
	for i, r := range all {
		if r.Lease == 0 {
			continue
		}
		lease, err := pb.NewLeaseClient(l).LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: int64(r.Lease)})
		if ends := time.Now().Add(time.Duration(lease.GetTTL()) * time.Second); err == nil && ends.Sub(r.Until).Abs() > leaseSlack {
			all[i].Until = ends.Truncate(time.Second)
		}
	}
}

// Reserve stores a reservation that ends at its Until, in place of any that its holder has
// of that machine. It is written only if the lock is still held.
func (c *Cluster) Reserve(ctx context.Context, r membership.Reservation) error {
	if c.lock == nil {
		return planner.ErrLockLost
	}
	value, err := json.Marshal(storedReservation{reservationVersion, r.Cluster, r.Member, r.Until, r.Process, r.WasDown})
	if err != nil {
		return err
	}
	lease, err := c.lock.client.Grant(ctx, max(1, int64(math.Ceil(time.Until(r.Until).Seconds()))))
	if err == nil {
		key := reservationPrefix + url.PathEscape(r.Machine) + "/" + url.PathEscape(r.Holder)
		err = c.lock.ifOwner(ctx, clientv3.OpPut(key, string(value), clientv3.WithLease(lease.ID)))
	}
	return c.explain(err)
}

// Renew starts a reservation's lease afresh, through the member at that URL.
func (c *Cluster) Renew(ctx context.Context, r membership.Reservation, via string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewLeaseClient(c.conn(via)).LeaseKeepAlive(ctx)
	if err == nil {
		err = stream.Send(&pb.LeaseKeepAliveRequest{ID: int64(r.Lease)})
	}
	if err == nil {
		_, err = stream.Recv()
	}
	return c.explain(err)
}

// Release deletes a reservation through the member at that URL, unless its holder has made
// it anew since it was read. That needs no lock, and works under NOSPACE.
func (c *Cluster) Release(ctx context.Context, r membership.Reservation, via string) error {
	same := clientv3.Compare(clientv3.LeaseValue(r.Key), "=", int64(r.Lease))
	kv := clientv3.NewKVFromKVClient(pb.NewKVClient(c.conn(via)), nil)
	reply, err := kv.Txn(ctx).If(same).Then(clientv3.OpDelete(r.Key)).Else(clientv3.OpGet(r.Key, clientv3.WithCountOnly())).Commit()
	if err == nil && !reply.Succeeded && reply.Responses[0].GetResponseRange().GetCount() > 0 {
		return fmt.Errorf("%s has just reserved it again", r.Holder)
	}
	return c.explain(err)
}

// explain gives etcd's error without gRPC's wrapping.
func (c *Cluster) explain(err error) error {
	switch {
	case err == nil, errors.Is(err, planner.ErrLockLost):
		return err
	case denied(err):
		return errors.New(describeDenial(err, c.cfg.User))
	}
	return errors.New(status.Convert(err).Message())
}
