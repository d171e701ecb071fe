package kubespray_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/platform/kubespray"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
)

func TestParse(t *testing.T) {
	for vars, want := range map[string]string{
		`{"ip": "192.0.2.1", "access_ip": "198.51.100.1", "ansible_host": "203.0.113.1"}`:  "[198.51.100.1 192.0.2.1] ssh 203.0.113.1, unplaced [], events false",
		`{"ip": {"__ansible_unsafe": "192.0.2.1"}, "etcd_events_cluster_enabled": "True"}`: "[192.0.2.1] ssh a, unplaced [], events true",
		`{"ip6": "2001:DB8::1", "etcd_events_cluster_enabled": false}`:                     "[2001:db8::1] ssh a, unplaced [], events false",
		`{"access_ip": "{{ other }}", "ip": "192.0.2.1"}`:                                  "[192.0.2.1] ssh a, unplaced [a], events false",
		`{"ip": {"__ansible_vault": "x"}, "ansible_host": "203.0.113.1"}`:                  "[203.0.113.1] ssh 203.0.113.1, unplaced [a], events false",
		`null`:                                `[] ssh a, unplaced [a], events false`,
		`{"ip": "192.0.2.300"}`:               `host "a": ip: "192.0.2.300" is not a valid IP address`,
		`{"etcd_deployment_type": "kubeadm"}`: "the Nodes are the machines",
	} {
		listing := `{"etcd": {"children": ["planes", "etcd"]}, "planes": {"hosts": ["a", "a"]}, "workers": {"hosts": ["b"]}, "_meta": {"hostvars": {"a": ` + vars + `}}}`
		l, err := kubespray.Parse(document.File{Name: "list", Data: []byte(listing)})
		got := fmt.Sprint(err)
		if err == nil && len(l.Machines) == 1 {
			got = fmt.Sprintf("%v ssh %s, unplaced %v, events %t", l.Machines[0].Addresses, l.Machines[0].SSHHost, l.Unplaced, l.Events)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", vars, got, want)
		}
	}
	for text, want := range map[string]string{`{"_meta": {}}`: "group etcd has no hosts", "all:\n  hosts: {a: {}}": "--ansible-inventory"} {
		file := document.File{Name: "list", Data: []byte(text)}
		if _, err := kubespray.Parse(file); !kubespray.Recognize(file) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestDetect(t *testing.T) {
	const ours = "ETCD_INITIAL_CLUSTER_TOKEN=k8s_etcd\n"
	for _, tc := range []struct {
		files layouttest.Files
		want  bool
	}{
		{layouttest.Files{"/etc/etcd.env": ours}, true},
		{layouttest.Files{"/etc/etcd.env": "ETCD_NAME=a\n"}, false},
		{layouttest.Files{"/etc/etcd.env": ours, "/etc/kubernetes/manifests/etcd.yaml": ""}, false},
	} {
		if got := kubespray.Detect(layouttest.Host(t, tc.files)) != ""; got != tc.want {
			t.Errorf("%v: got %t", tc.files, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"etcd": {"hosts": ["a"], "children": ["etcd"]}, "_meta": {"hostvars": {"a": {"ip": "192.0.2.1"}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if l, err := kubespray.Parse(document.File{Name: "list", Data: []byte(text)}); err == nil && len(l.Machines) == 0 {
			t.Error("a listing without machines would make every member unwanted")
		}
	})
}
