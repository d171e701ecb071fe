package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
)

// clusterPlane is the control plane of one workload Cluster.
//
// A stale cache cannot make a deletion unsafe: none is ever undone, and a hook
// moves only on the Machine's latest version. It can make a machine seem absent,
// which is why the cache is bypassed while one does.
type clusterPlane struct {
	fleet    *fleet
	workload clusterapi.Workload
	// machines is the cache or the API server.
	machines struct{ client.Reader }
	opened   bool
}

func (p *clusterPlane) open(ctx context.Context) (*controlplane.ControlPlane, error) {
	if p.machines.Reader == nil {
		p.bypassCache(false)
	}
	if p.opened { // the old credentials will do, so a look must not wait long for new ones
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.fleet.probeTimeout)
		defer cancel()
	}
	cp, err := p.workload.Open(ctx, clusterapi.Access{Machines: &p.machines, Secrets: p.fleet.live, ProbeTimeout: p.fleet.probeTimeout})
	p.opened = p.opened || err == nil
	return cp, err
}

// outdated cannot tell: the controller may read Secrets, but not watch them.
func (*clusterPlane) outdated() bool { return false }

func (*clusterPlane) seen(*membership.View) {}

func (p *clusterPlane) bypassCache(bypass bool) {
	if p.machines.Reader = (machineCache{p.fleet.client, p.workload.Cluster.Name}); bypass {
		p.machines.Reader = p.fleet.live
	}
}

func (p *clusterPlane) home() *corev1.ObjectReference {
	return clusterapi.ClusterReference(p.workload.Cluster)
}

func (p *clusterPlane) get(ctx context.Context, machine *membership.Machine) (*clusterv1.Machine, error) {
	object := &clusterv1.Machine{}
	object.Namespace, object.Name = p.workload.Cluster.Namespace, clusterapi.ObjectName(machine)
	return object, p.fleet.client.Get(ctx, client.ObjectKeyFromObject(object), object)
}

func (p *clusterPlane) object(ctx context.Context, machine *membership.Machine) *corev1.ObjectReference {
	object, _ := p.get(ctx, machine) // one that has just gone still has its name
	return clusterapi.MachineReference(object)
}

func (p *clusterPlane) held(ctx context.Context) []*corev1.ObjectReference {
	machines, _ := clusterapi.ListMachines(ctx, p.fleet.client, client.ObjectKeyFromObject(p.workload.Cluster)) // the look has reported it
	return heldAmong(machines)
}

func heldAmong(machines []clusterv1.Machine) []*corev1.ObjectReference {
	var held []*corev1.ObjectReference
	for i := range machines {
		if m := &machines[i]; clusterapi.Drained(m) && clusterapi.Hook(m).Holds() {
			held = append(held, clusterapi.MachineReference(m))
		}
	}
	return held
}

func (p *clusterPlane) setHook(ctx context.Context, machine *membership.Machine, state membership.HookState) error {
	object, err := p.get(ctx, machine)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read Machine %s: %w", object.Name, err)
	}
	if now := clusterapi.Machine(object); now.State != membership.Leaving || *now.Deletion != *machine.Deletion {
		return errMachineChanged
	}
	p.fleet.log.Debug("moving a hook", "controlPlane", client.ObjectKeyFromObject(p.workload.Cluster).String(), "machine", object.Name)
	return patchHook(ctx, p.fleet.client, object, state)
}

// patchHook changes a Machine's hook, unless the Machine has changed since it was read.
func patchHook(ctx context.Context, writer client.Writer, machine *clusterv1.Machine, state membership.HookState) error {
	err := writer.Patch(ctx, machine.DeepCopy(), clusterapi.HookPatch(machine, state))
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return errMachineChanged
	case err != nil:
		return fmt.Errorf("change the hook of Machine %s: %w", machine.Name, err)
	}
	return nil
}
