package host

import (
	"context"
	"io"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// Site is a [Host] with what a rebuild needs of it besides. A call that is given the
// data that was seen there fails if etcd runs, or the data is no longer that.
type Site struct{ *client }

// Site returns a machine's etcd of that cluster.
func (f *Fleet) Site(machine *membership.Machine, cluster string) Site {
	c, _ := f.Host(machine, cluster).(*client) // there is no other kind
	return Site{c}
}

// Recovery says what new data to make.
type Recovery struct {
	Seen membership.Stamp
	// Name is that of the new cluster's first member.
	Name   string
	Bump   int64
	Record membership.RebuildRecord
}

// Recovered describes new data that is in place.
type Recovered struct {
	Result   datadir.Result
	Warnings []advice.Finding
	// MovedTo is where the old data is, if there was any.
	MovedTo string
}

type examined struct {
	Host        membership.Host
	Examination membership.Examination
}

var (
	examineRequest = newRequest("examine", func(ctx context.Context, e *instance, _ nothing) (examined, error) {
		return e.examine(ctx)
	})
	fenceRequest = newRequest("fence", func(ctx context.Context, e *instance, _ nothing) (nothing, error) {
		return nothing{}, e.fence(ctx)
	})
	recoverRequest = newUpload("recover", func(ctx context.Context, e *instance, r Recovery, snapshot io.Reader) (Recovered, error) {
		return e.recover(ctx, r, snapshot)
	})
	installRequest = newRequest("install", func(ctx context.Context, e *instance, seen membership.Stamp) (string, error) {
		return e.settle(ctx, seen)
	})
	setAsideRequest = newRequest("set-aside", func(ctx context.Context, e *instance, seen membership.Stamp) (string, error) {
		return e.setAside(ctx, seen)
	})
	dropRecordRequest = newRequest("drop-record", func(_ context.Context, e *instance, _ nothing) (nothing, error) {
		return nothing{}, e.place().DropRecord()
	})
	stopKubernetesRequest = newRequest("stop-kubernetes", func(ctx context.Context, e *instance, _ nothing) (nothing, error) {
		return nothing{}, e.kubernetes().stop(ctx)
	})
	startKubernetesRequest = newRequest("start-kubernetes", func(ctx context.Context, e *instance, _ nothing) (nothing, error) {
		return nothing{}, e.kubernetes().start(ctx)
	})
	checkKubernetesRequest = newRequest("check-kubernetes", func(ctx context.Context, e *instance, revision int64) (string, error) {
		return e.kubernetes().check(ctx, revision)
	})
)

// Examine is [Host.Describe], and reads the data too. It must be able to see that.
func (s Site) Examine(ctx context.Context) (membership.Host, membership.Examination, error) {
	found, err := examineRequest.send(ctx, s.client, nothing{})
	return found.Host, found.Examination, err
}

// Fence is [Host.Stop], and keeps a reboot from starting etcd until [Host.Start] does.
// What hooks run stays stopped only if the stop hook sees to that.
func (s Site) Fence(ctx context.Context) error {
	if !s.hooked() {
		if _, err := fenceRequest.send(ctx, s.client, nothing{}); err != nil {
			return err
		}
	}
	return s.Stop(ctx)
}

// Recover makes a new cluster's data, moves the old aside, and puts the new in its place.
// It is made of the snapshot if the record says so, and otherwise of the old data.
func (s Site) Recover(ctx context.Context, r Recovery, snapshot *datadir.Source) (Recovered, error) {
	if r.Record.SnapshotRevision == 0 {
		return recoverRequest.send(ctx, s.client, r)
	}
	file := snapshot.File()
	return recoverRequest.upload(ctx, s.client, r, file, file.Size())
}

// Install finishes a Recover that was cut short, and returns where the old data is.
func (s Site) Install(ctx context.Context, seen membership.Stamp) (string, error) {
	return installRequest.send(ctx, s.client, seen)
}

// SetAside is [Host.MoveAside], for data that must be just as it was seen.
func (s Site) SetAside(ctx context.Context, seen membership.Stamp) (string, error) {
	return setAsideRequest.send(ctx, s.client, seen)
}

// DropRecord makes the data an ordinary member's.
func (s Site) DropRecord(ctx context.Context) error {
	_, err := dropRecordRequest.send(ctx, s.client, nothing{})
	return err
}

// StopKubernetes returns once the machine's API server, controller manager and scheduler have ended.
func (s Site) StopKubernetes(ctx context.Context) error {
	_, err := stopKubernetesRequest.send(ctx, s.client, nothing{})
	return err
}

// StartKubernetes undoes StopKubernetes, and restarts the kubelet.
func (s Site) StartKubernetes(ctx context.Context) error {
	_, err := startKubernetesRequest.send(ctx, s.client, nothing{})
	return err
}

// CheckKubernetes says what keeps the machine's API server from serving data of at
// least that revision, or "" if nothing does.
func (s Site) CheckKubernetes(ctx context.Context, revision int64) (string, error) {
	return checkKubernetesRequest.send(ctx, s.client, revision)
}
