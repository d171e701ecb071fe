package etcdadmin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/status"
)

const (
	historyPrefix = "/quorate/history/"
	// historyLength is how many records are kept.
	historyLength = 200
	// historyRetry is the pause after a write that failed, as each does under an alarm.
	historyRetry = 500 * time.Millisecond
	// historyGrace is the longest that Close waits for records to be written.
	historyGrace = 2 * time.Second
)

// A journal writes records in the background and in order, through the lock's route.
type journal struct {
	start sync.Once
	// queue is nil until there is a record. done is closed when the writer has ended.
	queue         chan []byte
	closing, done chan struct{}
}

// Record adds to the cluster's history. It never blocks or fails: a record that cannot be
// written before the cluster is closed is lost.
func (c *Cluster) Record(record []byte) {
	j := &c.journal
	j.start.Do(func() {
		j.queue, j.closing, j.done = make(chan []byte, historyLength), make(chan struct{}), make(chan struct{})
		c.tasks.Go(c.writeJournal)
	})
	select {
	case j.queue <- record:
	default:
	}
}

func (c *Cluster) writeJournal() {
	j := &c.journal
	defer close(j.done)
	for {
		select {
		case record := <-j.queue:
			// With one key for every attempt, a write that lands late is no duplicate.
			key := historyPrefix + time.Now().UTC().Format("20060102T150405.000Z-") + rand.Text()[:8]
			for last := false; c.appendRecord(key, record) != nil; {
				if last {
					return
				}
				select {
				case <-time.After(historyRetry):
				case <-j.closing:
					last = true
				}
			}
		case <-j.closing:
			if len(j.queue) == 0 {
				return
			}
		}
	}
}

// close gives the records that are left a last chance.
func (j *journal) close() {
	if j.queue == nil {
		return
	}
	select {
	case <-j.closing:
	default:
		close(j.closing)
	}
	select {
	case <-j.done:
	case <-time.After(historyGrace):
	}
}

// appendRecord writes a record, and deletes the oldest that are too many. They are
// ordered by revision, so no host's clock matters.
func (c *Cluster) appendRecord(key string, record []byte) error {
	if member, _ := c.route.current(); member == nil {
		return errors.New("there is no member to write through")
	}
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(c.life), c.cfg.ProbeTimeout)
	defer cancel()
	kv := clientv3.NewKVFromKVClient(pb.NewKVClient(&c.route), nil)
	reply, err := kv.Txn(ctx).Then(clientv3.OpPut(key, string(record)), clientv3.OpGet(historyPrefix, clientv3.WithPrefix(), clientv3.WithCountOnly())).Commit()
	if err != nil || reply.Responses[1].GetResponseRange().GetCount() <= historyLength {
		return err
	}
	all, err := kv.Get(ctx, historyPrefix, clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
	for i := 0; err == nil && i < len(all.Kvs)-historyLength; i++ {
		_, err = kv.Delete(ctx, string(all.Kvs[i].Key))
	}
	return nil // the record is written, and the next one deletes the rest
}

// StoredRecord is one entry of a cluster's history.
type StoredRecord struct {
	Key   string
	Value []byte
}

// History reads the records, oldest first, through the member at that URL. Unless the read
// is linearizable, it needs no quorum and may miss the newest.
func (c *Cluster) History(ctx context.Context, url string, linearizable bool) ([]StoredRecord, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*c.cfg.ProbeTimeout)
	defer cancel()
	reply, err := pb.NewKVClient(c.conn(url)).Range(ctx, &pb.RangeRequest{
		Key: []byte(historyPrefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(historyPrefix)), Serializable: !linearizable,
		SortTarget: pb.RangeRequest_CREATE, SortOrder: pb.RangeRequest_ASCEND,
	})
	if denied(err) {
		return nil, errors.New(describeDenial(err, c.cfg.User))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %s", url, status.Convert(err).Message())
	}
	var records []StoredRecord
	for _, kv := range reply.GetKvs() {
		records = append(records, StoredRecord{string(kv.Key), kv.Value})
	}
	return records, nil
}
