package controlplane

import (
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
)

func TestEndpointsComeFromFlagsThenFileThenEnvironment(t *testing.T) {
	at := strings.Fields
	for _, tc := range []struct{ flag, file, env, want string }{
		{"flag:1", "file:2", "env:3", "http://flag:1"},
		{"", "https://file:2", "env:3", "https://file:2"},
		{"", "", "env:3", "http://env:3"},
		{"", "", "", ""}, // the machines are enough, and this host's etcd may be another's
	} {
		file := &inventory.File{
			Clusters: []inventory.Cluster{{Name: "main", Endpoints: at(tc.file)}},
			Machines: []inventory.Machine{{Machine: membership.Machine{Name: "a", Addresses: []string{"192.0.2.1"}}}},
		}
		cp, err := Declared(file, Connection{Endpoints: at(tc.flag)}, Connection{Endpoints: at(tc.env)})
		if err != nil || !slices.Equal(cp.Connections[0].Endpoints, at(tc.want)) {
			t.Errorf("%+v: got %+v, %v", tc, cp, err)
		}
	}
}

func TestOneEndpointCannotStandForTwoClusters(t *testing.T) {
	file := &inventory.File{Clusters: []inventory.Cluster{{Name: "main"}, {Name: "events"}}}
	if _, err := Declared(file, Connection{Endpoints: []string{"a:1"}}, Connection{}); err == nil {
		t.Error("it was accepted")
	}
}

func TestFlagsHoldNoPasswordAndNothingThatEtcdctlWouldReject(t *testing.T) {
	t.Setenv("ETCDCTL_CACERT", "ca.crt")
	got := Connection{Endpoints: []string{"a:1", "b:1"}, CACert: "ca.crt", Cert: "my cert", User: "root", Password: "secret"}.etcdctlFlags()
	if want := "--endpoints a:1,b:1 --cert 'my cert' --user root"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAPinnedCopyAcceptsOnlyTheViewsCluster(t *testing.T) {
	cp, err := New(&inventory.File{Clusters: []inventory.Cluster{{Name: "main"}}}, []Connection{{Endpoints: []string{"a:1"}}})
	if err != nil {
		t.Fatal(err)
	}
	pinned := cp.PinnedTo(&membership.View{Clusters: []*membership.Cluster{{Spec: cp.Specs[0], ID: 7}}})
	for want, plane := range map[membership.ClusterID]*ControlPlane{0: cp, 7: pinned} {
		if inv, err := plane.Inventory(t.Context()); err != nil || inv.Clusters[0].ID != want {
			t.Errorf("got %+v, %v; want the ID %q", inv.Clusters, err, want)
		}
	}
}
