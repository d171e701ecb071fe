package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/record"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/clusterapi"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

var prod = client.ObjectKey{Namespace: "fleet", Name: "prod"}

const providerHook = clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/rke2-cleanup"

// newFleet has a fake API server; e2e/controller has a real one.
func newFleet(t *testing.T, objects ...client.Object) (*fleet, *record.FakeRecorder) {
	scheme, err := clusterapi.NewScheme()
	sandboxtest.Check(t, err)
	version := schema.GroupVersion{Group: "controlplane.cluster.x-k8s.io", Version: "v1beta2"}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{version})
	mapper.Add(version.WithKind("KubeadmControlPlane"), meta.RESTScopeNamespace)
	mapper.Add(version.WithKind("RKE2ControlPlane"), meta.RESTScopeNamespace)
	c := fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(mapper).WithIndex(&clusterv1.Machine{}, byCluster, clusterName).WithObjects(objects...).Build()
	events := record.NewFakeRecorder(1000)
	ws := newPool(Policy{DeadAfter: time.Hour, Interval: time.Second}, 10*time.Second, events, slog.New(slog.NewTextHandler(t.Output(), nil)))
	ws.term = term{t.Context()}
	t.Cleanup(ws.close)
	return &fleet{pool: ws, client: c, live: c, selector: labels.Everything(), watchControlPlanes: func(*clusterv1.Cluster) error { return nil }}, events
}

func newMachine(name string, waiting bool, hooks ...string) *clusterv1.Machine {
	m := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{
		Namespace: prod.Namespace, Name: name, Finalizers: []string{clusterv1.MachineFinalizer}, Annotations: map[string]string{"other": "kept"},
		Labels: map[string]string{clusterv1.ClusterNameLabel: prod.Name, clusterv1.MachineControlPlaneLabel: ""},
	}}
	m.Status.NodeRef.Name = name
	for _, hook := range hooks {
		m.Annotations[hook] = ""
	}
	if waiting {
		m.DeletionTimestamp = new(metav1.Unix(1e9, 0))
		m.Status.Conditions = []metav1.Condition{{Type: "Deleting", Status: metav1.ConditionTrue, Reason: "WaitingForPreTerminateHook"}}
	}
	return m
}

// hooks gives the state of each Machine's hook, in name order.
func hooks(t *testing.T, f *fleet) string {
	machines, err := clusterapi.ListMachines(t.Context(), f.client, prod)
	sandboxtest.Check(t, err)
	var states []membership.HookState
	for i := range machines {
		if states = append(states, clusterapi.Hook(&machines[i])); machines[i].Annotations["other"] != "kept" {
			t.Errorf("%s lost an annotation", machines[i].Name)
		}
	}
	return fmt.Sprintf("%q", states)
}

func waitEvent(t *testing.T, events *record.FakeRecorder, phrase string) {
	t.Helper()
	for ctx := sandboxtest.Context(t); ; {
		select {
		case event := <-events.Events:
			if strings.Contains(event, phrase) {
				return
			}
		case <-ctx.Done():
			t.Fatalf("no Event says %q", phrase)
		}
	}
}

// No Cluster here has Secrets, so whatever is released is released without etcd.
func TestWhoseMachinesAreHooked(t *testing.T) {
	const (
		managed = `metadata: {labels: {quorate/managed: "true"}}`
		ending  = `deletionTimestamp: "2030-01-01T00:00:00Z", finalizers: [a/b]`
		// One Machine is new, one waits at the hook, and one had it taken off by a person.
		cared, untouched, released = `["hooked" "hooked" ""]`, `["" "hooked" ""]`, `["" "" ""]`
	)
	for name, c := range map[string]struct {
		cluster, kind, controlPlane, selector string
		dryRun, unfounded, standby            bool
		want, event                           string
	}{
		"kubeadm":                {cluster: managed, kind: "Kubeadm", controlPlane: "{}", want: cared, event: "Held, because etcd cannot be looked at: read Secret fleet/prod-etcd"},
		"RKE2":                   {cluster: managed, kind: "RKE2", controlPlane: "{}", want: cared},
		"no control plane":       {cluster: managed, want: cared},
		"dry run":                {cluster: managed, dryRun: true, want: untouched},
		"dry run, no label":      {cluster: "{}", dryRun: true, want: untouched, event: "Would release"},
		"standby":                {cluster: managed, standby: true, want: untouched},
		"standby, no label":      {cluster: "{}", standby: true, want: untouched},
		"another shard":          {cluster: managed, selector: "shard=b", want: untouched},
		"no label, in no shard":  {cluster: "{}", selector: "shard=b", want: released, event: "not labelled"},
		"no Cluster":             {want: released},
		"Cluster deleted":        {cluster: `metadata: {labels: {quorate/managed: "true"}, ` + ending + `}`, want: released},
		"control plane deleted":  {cluster: managed, kind: "Kubeadm", controlPlane: "metadata: {" + ending + "}", want: released},
		"control plane gone":     {cluster: managed, kind: "Kubeadm", want: released},
		"paused":                 {cluster: managed + "\nspec: {paused: true}", want: untouched, event: "Held: its Cluster or control plane is paused"},
		"control plane paused":   {cluster: managed, kind: "RKE2", controlPlane: `metadata: {annotations: {cluster.x-k8s.io/paused: ""}}`, want: untouched},
		"paused, and label gone": {cluster: "spec: {paused: true}", want: released},
		"external etcd": {
			cluster: managed, kind: "Kubeadm", controlPlane: "spec: {kubeadmConfigSpec: {clusterConfiguration: {etcd: {external: {endpoints: [a]}}}}}",
			want: released, event: "its etcd is external",
		},
		"external datastore": {cluster: managed, kind: "RKE2", controlPlane: "spec: {serverConfig: {externalDatastoreSecret: {name: a}}}", want: released},
		"legacy RKE2":        {cluster: managed, kind: "RKE2", controlPlane: `metadata: {annotations: {controlplane.cluster.x-k8s.io/legacy: "true"}}`, want: released},
		"unknown provider":   {cluster: managed, kind: "Talos", want: released, event: "TalosControlPlane"},
		"never up":           {cluster: managed, unfounded: true, want: released},
	} {
		t.Run(name, func(t *testing.T) {
			var objects []client.Object
			for _, m := range []*clusterv1.Machine{newMachine("a", false), newMachine("b", true, clusterapi.HookAnnotation), newMachine("c", true)} {
				if objects = append(objects, m); c.unfounded {
					m.Status.NodeRef.Name = ""
				}
			}
			cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: prod.Namespace, Name: prod.Name}}
			if sandboxtest.Check(t, yaml.Unmarshal([]byte(c.cluster), cluster)); c.cluster != "" {
				objects = append(objects, cluster)
			}
			if c.kind != "" {
				cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: "controlplane.cluster.x-k8s.io", Kind: c.kind + "ControlPlane", Name: "cp"}
			}
			if c.controlPlane != "" {
				object := &unstructured.Unstructured{}
				sandboxtest.Check(t, yaml.Unmarshal([]byte(c.controlPlane), &object.Object))
				object.SetGroupVersionKind(cluster.Spec.ControlPlaneRef.GroupKind().WithVersion("v1beta2"))
				object.SetNamespace(prod.Namespace)
				object.SetName("cp")
				clusterapi.Trim(object)
				objects = append(objects, object)
			}
			f, events := newFleet(t, objects...)
			var err error
			if f.DryRun = c.dryRun; c.standby {
				f.term = term{}
			}
			f.selector, err = labels.Parse(c.selector)
			sandboxtest.Check(t, errors.Join(err, f.reconcile(t.Context(), prod)))
			if got := hooks(t, f); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			if c.event != "" {
				waitEvent(t, events, c.event)
			}
		})
	}
}

// sandboxPlane is a Cluster whose etcd is a sandbox's, which has other ports.
type sandboxPlane struct {
	*clusterPlane
	etcd *sandbox.ControlPlane
}

func (p sandboxPlane) open(context.Context) (*controlplane.ControlPlane, error) {
	cp, err := controlplane.Bare(controlplane.Connection{Endpoints: p.etcd.Main().Endpoints()})
	if err != nil {
		return nil, err
	}
	bare := cp.Inventory
	cp.Inventory = func(ctx context.Context) (membership.Inventory, error) {
		inv, err := bare(ctx)
		objects, listErr := clusterapi.ListMachines(ctx, p.fleet.client, prod)
		inv.Source, inv.Clusters[0].Naming = membership.Observed, membership.Naming{HexSuffix: true}
		for i := range objects {
			machine := clusterapi.Machine(&objects[i])
			machine.Addresses = nil
			inv.Machines = append(inv.Machines, machine)
		}
		return inv, errors.Join(err, listErr)
	}
	return cp, nil
}

// Within a term, cp-3 would lose its member and cp-4 its hook.
func TestNothingIsChangedOnceTheTermHasEnded(t *testing.T) {
	etcd := sandboxtest.Start(t, sandbox.Options{Plain: true, Clusters: []sandbox.ClusterSpec{{Name: "main", MemberName: "{name}-0123abcd"}}})
	hook := clusterapi.HookAnnotation
	f, events := newFleet(t, newMachine("cp-1", false, hook), newMachine("cp-2", false, hook), newMachine("cp-3", true, hook), newMachine("cp-4", true, hook))
	held, lose := context.WithCancel(t.Context())
	lose()
	f.term = term{held}
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: prod.Namespace, Name: prod.Name}}
	w := &worker{
		pool: f.pool, plane: sandboxPlane{&clusterPlane{fleet: f, workload: clusterapi.Workload{Cluster: cluster}}, etcd},
		report: newReporter(events, f.log, f.metrics.track(prod.String()), f.term),
	}
	defer w.disconnect()
	w.pass(t.Context(), func() {})
	sandboxtest.WantVoters(t, etcd, "cp-1", "cp-2", "cp-3")
	if got := hooks(t, f); got != `["hooked" "hooked" "hooked" "hooked"]` || len(events.Events) > 0 || w.blind || len(w.report.tracker.last) == 0 {
		t.Errorf("the hooks are %s, with %d Events and %d gauges", got, len(events.Events), len(w.report.tracker.last))
	}
}

// The test plays RKE2's provider, which makes no quorum check of its own.
func TestProviderGetsOneSafeMachineAtATime(t *testing.T) {
	etcd := sandboxtest.Start(t, sandbox.Options{
		Plain: true, Clusters: []sandbox.ClusterSpec{{Name: "main", MemberName: "{name}-0123abcd"}}, Flags: []string{"--strict-reconfig-check=false"},
	})
	both := []string{clusterapi.HookAnnotation, providerHook}
	f, events := newFleet(t, newMachine("cp-1", false, both...), newMachine("cp-2", true, both...), newMachine("cp-3", true, both...))
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: prod.Namespace, Name: prod.Name}}
	f.watch(prod.String(), sandboxPlane{&clusterPlane{fleet: f, workload: clusterapi.Workload{Cluster: cluster}}, etcd}, true)
	expect := func(want string) {
		t.Helper()
		sandboxtest.Eventually(t, want, func() error {
			if got := hooks(t, f); got != want {
				return errors.New(got)
			}
			return nil
		})
	}

	expect(`["hooked" "handed-over" "hooked"]`)
	etcd.Kill("cp-1")
	waitEvent(t, events, "TakenBack Held again: ")
	expect(`["hooked" "taken-back" "hooked"]`)
	sandboxtest.Check(t, etcd.Main().Member("cp-1").Restart(sandboxtest.Context(t)))
	expect(`["hooked" "handed-over" "hooked"]`)
	sandboxtest.Check(t, etcd.Main().Remove(sandboxtest.Context(t), etcd.Main().Member("cp-2").ID()))
	expect(`["hooked" "handed-over" "handed-over"]`)
	voters, err := etcd.Main().Voters(sandboxtest.Context(t))
	if err != nil || strings.Join(voters, " ") != "cp-1 cp-3" {
		t.Errorf("a live member is the provider's to remove, but the voters are %v (%v)", voters, err)
	}
}
