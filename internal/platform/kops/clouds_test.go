package kops

import (
	"fmt"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/kops/terraform"
)

// change writes an entry of resource_changes. before and after are the insides of
// JSON objects, and after has only the fields that change.
func change(address, action, before, after string) string {
	kind, _, _ := strings.Cut(address, ".")
	return fmt.Sprintf(`{"address": %q, "mode": "managed", "type": %q, "change": {"actions": [%q], "before": {%s}, "after": {%s}}}`, address, kind, action, before, after)
}

func readPlan(t *testing.T, text string) *terraform.Plan {
	t.Helper()
	plan, err := terraform.Read("-", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func planWith(t *testing.T, changes ...string) *terraform.Plan {
	t.Helper()
	return readPlan(t, `{"format_version": "1.2", "resource_changes": [`+strings.Join(changes, ",")+`]}`)
}

// cloud is how kops tags one cloud's resources. MEMBER, GROUP and ROLE are filled in.
type cloud struct {
	machineType, machine, volumeType, volume string
	controlPlane, worker, size               string
	// etcdName is the member's name as observe takes it.
	etcdName string
}

var clouds = []cloud{{
	machineType: "spotinst_elastigroup_aws", controlPlane: "control-plane", worker: "node", size: "desired_capacity",
	machine: `"desired_capacity": 1, "tags": [{"key": "KubernetesCluster", "value": "k.test"},
		{"key": "k8s.io/role/ROLE", "value": "1"}, {"key": "kops.k8s.io/instancegroup", "value": "GROUP"}]`,
	volumeType: "aws_ebs_volume", etcdName: "MEMBER",
	volume: `"tags": {"KubernetesCluster": "k.test", "k8s.io/etcd/main": "MEMBER/a,b,c"}`,
}, {
	machineType: "azurerm_linux_virtual_machine_scale_set", controlPlane: "control-plane", worker: "node", size: "instances",
	machine:    `"instances": 1, "tags": {"KubernetesCluster": "k.test", "k8s.io_role_ROLE": "1", "kops.k8s.io_instancegroup": "GROUP"}`,
	volumeType: "azurerm_managed_disk", etcdName: "MEMBER",
	volume: `"name": "MEMBER.etcd-main.k.test", "tags": {"kubernetes.io_cluster_k.test": "owned", "k8s.io_etcd_main": "MEMBER/a,b,c"}`,
}, {
	machineType: "hcloud_server", controlPlane: "ControlPlane", worker: "Node",
	machine:    `"labels": {"kops.k8s.io/cluster": "k.test", "kops.k8s.io/instance-role": "ROLE", "kops.k8s.io/instance-group": "GROUP"}`,
	volumeType: "hcloud_volume", etcdName: "vol-10MEMBER",
	volume: `"id": "10MEMBER", "name": "MEMBER.etcd-main.k.test",
		"labels": {"kops.k8s.io/cluster": "k.test", "kops.k8s.io/volume-role": "main", "kops.k8s.io/instance-group": "GROUP"}`,
}, {
	machineType: "digitalocean_droplet", controlPlane: "ControlPlane", worker: "Node",
	machine:    `"tags": ["KubernetesCluster:k-test", "kops-instance-role:ROLE", "kops-instancegroup:GROUP"]`,
	volumeType: "digitalocean_volume", etcdName: "kops-MEMBER-etcd-main-k-test",
	volume: `"name": "kops-MEMBER-etcd-main-k-test", "tags": ["KubernetesCluster:k-test", "etcdCluster-main:MEMBER", "k8s-index:MEMBER"]`,
}, {
	machineType: "scaleway_instance_server", controlPlane: "ControlPlane", worker: "Node",
	machine:    `"tags": ["noprefix=kops.k8s.io/cluster=k.test", "noprefix=kops.k8s.io/role=ROLE", "noprefix=kops.k8s.io/instance-group=GROUP"]`,
	volumeType: "scaleway_instance_volume", etcdName: "vol-10MEMBER",
	volume: `"id": "fr-par-1/10MEMBER", "name": "MEMBER.etcd-main.k.test",
		"tags": ["noprefix=kops.k8s.io/cluster=k.test", "noprefix=kops.k8s.io/etcd=main", "noprefix=kops.k8s.io/instance-group=GROUP"]`,
}}

// plan has the members a, b and c and a group of workers, and changes one resource.
func (c cloud) plan(t *testing.T, owner, target, action, after string) *terraform.Plan {
	t.Helper()
	var changes []string
	add := func(kind, name, values, member, role string) {
		fill := strings.NewReplacer("MEMBER", member, "GROUP", "group-"+member, "ROLE", role, "k.test", owner+".test", "k-test", owner+"-test")
		if name == target {
			changes = append(changes, change(kind+"."+name, action, fill.Replace(values), after))
		} else {
			changes = append(changes, change(kind+"."+name, "no-op", fill.Replace(values), ""))
		}
	}
	for _, member := range []string{"a", "b", "c"} {
		add(c.machineType, "machine-"+member, c.machine, member, c.controlPlane)
		add(c.volumeType, "volume-"+member, c.volume, member, "")
	}
	add(c.machineType, "workers", c.machine, "w", c.worker)
	add(c.machineType, "stranger", c.machine, "s", "other")
	return planWith(t, changes...)
}

func (c cloud) observe(members ...string) *membership.View {
	for i, member := range members {
		members[i] = strings.ReplaceAll(c.etcdName, "MEMBER", member)
	}
	return observe(nil, strings.Join(members, " "))
}

func TestEveryCloud(t *testing.T) {
	for _, c := range clouds {
		t.Run(c.machineType, func(t *testing.T) {
			all, withoutC := c.observe("a", "b", "c"), c.observe("a", "b")
			check := func(view *membership.View, target, action, after string) advice.Verdict {
				return CheckPlan(c.plan(t, "k", target, action, after), view, nil)
			}
			for _, target := range []string{"machine-c", "volume-c"} {
				wantVerdict(t, check(all, target, "delete", ""), advice.Refused, all.Clusters[0].Members[2].Name+", which is still a member")
				wantVerdict(t, check(withoutC, target, "delete", ""), advice.OK, "holds no listed member")
				wantVerdict(t, check(all, target, "update", `"novelty": 1`), advice.Failed, "what novelty will do")
				wantVerdict(t, check(withoutC, target, "update", `"novelty": 1`), advice.OK, "holds no listed member")
				wantVerdict(t, CheckPlan(c.plan(t, "other", target, "delete", ""), withoutC, nil), advice.Failed, "the plan is for other")
			}
			wantVerdict(t, check(withoutC, "machine-b", "delete", ""), advice.Refused, "still a member")
			wantVerdict(t, check(all, "workers", "delete", ""), advice.OK, "destroys no etcd volume")
			wantVerdict(t, check(all, "stranger", "delete", ""), advice.Failed, "not understood")
			if zero := fmt.Sprintf("%q: 0", c.size); c.size != "" {
				wantVerdict(t, check(all, "machine-c", "update", zero), advice.Refused, "scale to zero")
				wantVerdict(t, check(all, "workers", "update", zero), advice.OK, "destroys no etcd volume")
			}
		})
	}
}

func TestWhatIsNotUnderstoodIsNotSafe(t *testing.T) {
	view := observe([]membership.Machine{{Name: "a", Addresses: []string{"192.0.2.1"}}}, "a b c")
	own, other := change("aws_instance.cp", "delete", `"private_ip": "192.0.2.1"`, ""), change("aws_instance.web", "delete", `"private_ip": "192.0.2.9"`, "")
	volume := `"tags": {"k8s.io/etcd/main": "a/a,b,c"}`
	for name, c := range map[string]struct {
		change, harmless string
		want             advice.Outcome
		text             string
	}{
		"a member's instance":     {own, "", advice.Failed, "the address of etcd-a"},
		"its type is harmless":    {own, "aws_instance", advice.Failed, "the address of etcd-a"},
		"it is harmless":          {own, "aws_instance.cp", advice.OK, "was not checked"},
		"another instance":        {other, "", advice.Failed, "aws_instance.web (delete)"},
		"another, harmless":       {other, "aws_instance", advice.OK, "was not checked"},
		"updated":                 {change("aws_instance.x", "update", "", ""), "", advice.Failed, "not understood"},
		"created":                 {change("aws_instance.x", "create", "", ""), "", advice.OK, ""},
		"a new action":            {change("aws_ebs_volume.a", "wipe", volume, ""), "", advice.Failed, "will do to etcd-a"},
		"a disk without kops":     {change("aws_ebs_volume.x", "delete", "", ""), "", advice.Failed, "not understood"},
		"a group without tags":    {change("aws_autoscaling_group.x", "update", `"max_size": 1`, `"max_size": 0`), "", advice.Failed, "not understood"},
		"a template is missing":   {change("google_compute_instance_group_manager.x", "delete", `"version": [{"instance_template": "t"}]`, ""), "", advice.Failed, "not understood"},
		"a resource group":        {change("azurerm_resource_group.x", "delete", "", ""), "", advice.Failed, "not understood"},
		"a role":                  {change("aws_iam_role.x", "delete", "", ""), "", advice.OK, ""},
		"an older droplet":        {change("digitalocean_droplet.x", "delete", `"tags": ["KubernetesCluster-Master:k-test", "kops-instancegroup:cp-a"]`, ""), "", advice.Refused, "etcd-a"},
		"a listed member's disk":  {change("aws_ebs_volume.a", "delete", volume, ""), "aws_ebs_volume.a", advice.Refused, "etcd-a"},
		"more than can be listed": {strings.Repeat(other+",", maxUnclear+1) + other, "", advice.Failed, "There are 2 more"},
	} {
		t.Run(name, func(t *testing.T) {
			wantVerdict(t, CheckPlan(planWith(t, c.change), view, strings.Fields(c.harmless)), c.want, c.text)
		})
	}
	invoking := readPlan(t, `{"format_version": "1.2", "resource_changes": [], "action_invocations": [{"address": "action.stop.x", "type": "stop"}]}`)
	wantVerdict(t, CheckPlan(invoking, view, nil), advice.Failed, "action.stop.x (run)")
}

// The file is part of a plan that OpenTofu 1.11.5 made with the AWS provider 6.46.0. It
// swaps c for d, and so also updates the other members' volumes and groups in place.
func TestRealPlan(t *testing.T) {
	plan := readPlan(t, fixture(t, "swap-plan.json"))
	wantVerdict(t, CheckPlan(plan, observe(nil, "a b c", "a b c"), nil), advice.Refused, "aws_autoscaling_group.control-plane-us-test-1c: delete")
	wantVerdict(t, CheckPlan(plan, observe(nil, "a b", "a b"), nil), advice.OK, "holds no listed member")
}
