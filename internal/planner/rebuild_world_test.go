package planner_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// This file is a model of machines and their disks. It knows which writes each disk
// really holds, and fails a step that is unsafe in truth, whatever a survey said.

const (
	oldCluster membership.ClusterID = 0xc1
	// realWrites is how many writes the old cluster acknowledged.
	realWrites = 3
)

var rebuildTime = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// stored is a data directory: what it shows, and how many of the real writes it holds.
type stored struct {
	membership.Disk
	writes int
}

type box struct {
	data stored
	// staged is new data that is not in place yet.
	staged                     *stored
	running, fenced, apiServer bool
	unreachable                bool
}

type ruin struct {
	boxes []box
	// recoveries counts the clusters that were made, and names the next.
	recoveries int
}

func boxName(i int) string   { return fmt.Sprintf("cp-%d", i+1) }
func boxPeer(i int) string   { return fmt.Sprintf("https://192.0.2.%d:2380", i+1) }
func boxClient(i int) string { return fmt.Sprintf("https://192.0.2.%d:2379", i+1) }

// boxMember is machine i's member. A cluster's ID leads to its members' IDs.
func boxMember(cluster membership.ClusterID, i int) membership.StoredMember {
	id := membership.MemberID(cluster)<<8 + membership.MemberID(i+1)
	return membership.StoredMember{ID: id, Name: boxName(i), PeerURLs: []string{boxPeer(i)}, ClientURLs: []string{boxClient(i)}}
}

// oldData is machine i's, in a cluster of n. It holds that many writes, at entries 10, 20 and 30.
func oldData(i, n, writes int) stored {
	d := stored{writes: writes}
	d.ClusterID, d.MemberID, d.Room, d.Grown = oldCluster, boxMember(oldCluster, i).ID, 100, true
	for m := range n {
		d.Members = append(d.Members, boxMember(oldCluster, m))
	}
	for w := 1; w <= writes; w++ {
		d.Last = membership.LogPosition{Term: uint64(1 + w), Index: uint64(10 * w)}
		d.Samples = append(d.Samples, membership.LogSample{LogPosition: d.Last, Sum: uint32(w)})
	}
	d.Commit, d.Revision = d.Last.Index-5, int64(1+writes)
	return d
}

func (w *ruin) clone() *ruin { return &ruin{slices.Clone(w.boxes), w.recoveries} }

func (w *ruin) String() string {
	return seq.Join(w.boxes, "\n", func(b box) string {
		d := b.data
		return fmt.Sprintf("%+v writes=%d members=%d damage=%q unknown=%t unwritten=%t corrupt=%t record=%t staged=%t running=%t fenced=%t api=%t unreachable=%t", d.Stamp,
			d.writes, len(d.Members), d.Damage, d.EndUnknown, d.Unwritten, d.Corrupt, d.Record != nil, b.staged != nil, b.running, b.fenced, b.apiServer, b.unreachable)
	})
}

// serves reports whether machine i's member is part of a quorum.
func (w *ruin) serves(i int) bool {
	own := w.boxes[i].data
	up := seq.Count(w.boxes, func(b box) bool {
		return b.running && b.data.ClusterID == own.ClusterID && own.Knows(b.data.MemberID)
	})
	return w.boxes[i].running && up > len(own.Members)/2
}

func (w *ruin) survey() *membership.Survey {
	c := &membership.ClusterSurvey{Spec: membership.ClusterSpec{Name: "main", ClientScheme: "https", ClientPort: 2379}}
	s := &membership.Survey{At: rebuildTime, Clusters: []*membership.ClusterSurvey{c}}
	for i := range w.boxes {
		s.Inventory.Machines = append(s.Inventory.Machines, membership.Machine{Name: boxName(i), Addresses: []string{membership.ParseAddress(boxPeer(i)).Host}})
	}
	for i, b := range w.boxes {
		site := &membership.Site{Machine: &s.Inventory.Machines[i], Problem: "no route"}
		if !b.unreachable {
			site.Problem, site.IPs, site.APIServer, site.Disk = "", site.Machine.Addresses, true, b.data.Disk
			site.Host = membership.Host{Supervisor: membership.StaticPod, Stopped: !b.running, Data: membership.DataEmpty, FreeBytes: 1000}
			if site.Disk.Running = b.running; b.data.ClusterID != 0 {
				site.Host.Data = membership.DataOfMember
			}
			if b.staged != nil && !b.running {
				site.Disk, site.Disk.Staged = b.staged.Disk, true
			}
		}
		answer := membership.Answer{URL: boxClient(i), Reach: membership.Unreachable}
		if b.running {
			answer.Reach, answer.ClusterID, answer.MemberID, answer.Linearizable = membership.Answered, b.data.ClusterID, b.data.MemberID, w.serves(i)
		}
		c.Sites, c.Observation.Answers = append(c.Sites, site), append(c.Observation.Answers, answer)
	}
	return s
}

// take carries a step out, and calls interrupt wherever the process could be killed inside it.
func (w *ruin) take(step planner.RebuildStep, interrupt func()) error {
	at := slices.Index(step.Cluster.Sites, step.Site)
	source := slices.Index(step.Cluster.Sites, step.Cluster.Source)
	b := &w.boxes[max(at, 0)]
	switch step.Action {
	case planner.StopKubernetes:
		b.apiServer = false
	case planner.Fence:
		b.running, b.fenced = false, true
	case planner.RecoverData:
		if slices.ContainsFunc(w.boxes, func(b box) bool { return !b.unreachable && !b.fenced }) {
			return errors.New("data was chosen while some could still change")
		}
		if w.recoveries++; b.staged != nil {
			b.data = *b.staged
		}
		record, made := step.Cluster.Record, stored{writes: b.data.writes}
		record.ClusterID = oldCluster + membership.ClusterID(w.recoveries)
		made.Members, made.Record, made.Room = []membership.StoredMember{boxMember(record.ClusterID, at)}, &record, 100
		made.Stamp = membership.Stamp{ClusterID: record.ClusterID, MemberID: made.Members[0].ID, Last: membership.LogPosition{Term: 1, Index: 1}}
		b.staged = &made
		interrupt()
		b.data = stored{}
		interrupt()
		fallthrough
	case planner.InstallData:
		b.data, b.staged = *b.staged, nil
	case planner.SetAside:
		if b.running || at == source {
			return errors.New("data was moved that is in use")
		}
		b.data, b.staged = stored{}, nil
	case planner.StartFirst:
		return w.startFirst(at)
	case planner.AddMembers:
		return w.addMembers(source, interrupt)
	case planner.StartKubernetes:
		if !w.serves(at) {
			return errors.New("an API server was started before its member")
		}
		b.apiServer = true
	case planner.DropRecord:
		b.data.Record = nil
	case planner.CompareData, planner.CheckKubernetes:
	}
	return nil
}

func (w *ruin) startFirst(at int) error {
	b := &w.boxes[at]
	if b.data.Record == nil {
		return errors.New("etcd was started on data that no rebuild made")
	}
	for i, other := range w.boxes {
		if !other.unreachable && (other.apiServer || i != at && (!other.fenced || other.data.ClusterID != 0)) {
			return fmt.Errorf("the new cluster was started before %s was fenced", boxName(i))
		}
	}
	b.running, b.fenced, b.data.Last = true, false, membership.LogPosition{Term: 2, Index: 5}
	return nil
}

func (w *ruin) addMembers(source int, interrupt func()) error {
	if !w.serves(source) {
		return errors.New("members were added to a cluster without quorum")
	}
	for i := range w.boxes {
		b, first := &w.boxes[i], w.boxes[source].data
		if b.unreachable || b.data.ClusterID == first.ClusterID {
			continue
		}
		self := boxMember(first.ClusterID, i)
		b.data, b.running, b.fenced = first, true, false
		b.data.MemberID, b.data.Record = self.ID, nil
		for j := range w.boxes {
			if d := &w.boxes[j].data; d.ClusterID == first.ClusterID && !w.boxes[j].unreachable {
				d.Members, d.Grown = append(slices.Clip(first.Members), self), true
			}
		}
		interrupt()
	}
	return nil
}

// rebuild is one run of the command. It calls interrupt between any two steps, and
// returns the refusal that ended it, if one did.
func (w *ruin) rebuild(req planner.RebuildRequest, interrupt func()) (*planner.RebuildRefusal, error) {
	for range 4 {
		plan := planner.Rebuild(w.survey(), req)
		if len(plan.Refusals) > 0 {
			if len(plan.Steps) > 0 {
				return nil, errors.New("a refused plan has steps")
			}
			return plan.Refusals[0], nil
		}
		if req.Confirmed == nil {
			req.Confirmed = &plan
		}
		for _, step := range plan.Next() {
			if err := w.take(step, interrupt); err != nil {
				return nil, fmt.Errorf("%s on %s: %w", step.Action, step.Machine(), err)
			} else if step.Action == planner.DropRecord {
				return nil, nil //nolint:nilnil // it is done
			}
			req.Done = append(req.Done, step)
			interrupt()
		}
	}
	return nil, errors.New("it does not end")
}
