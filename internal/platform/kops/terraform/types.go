package terraform

import (
	"path"
	"slices"
	"strings"
)

type kind int

const (
	// unknown is a type that may be anything, a member's machine or disk included.
	unknown kind = iota
	// bystander is a type that holds no member, and takes none with it when it goes.
	bystander
	// referent is a bystander that says something of the groups that refer to it.
	referent
	volume
	group
)

// resourceType is what is known of one of the providers' types.
type resourceType struct {
	kind kind
	// identify reads a volume's tags. It returns no volume if they are not etcd's.
	identify func(values attributes) []Volume
	// sizes are the fields that say how many machines a group runs.
	sizes []string
	// subnets is the field that lists a group's subnets by ID. Its zones follow from them.
	subnets string
	// inPlace are the fields that can change while the member goes on running.
	inPlace []string
	// rollsBy names the setting by which an update restarts a group's machines, if it is on.
	rollsBy func(values attributes) string
}

// holders are the types in which kops puts a member's disk or machine.
var holders = map[string]resourceType{
	"aws_ebs_volume": {
		kind: volume, identify: taggedVolumes("k8s.io/etcd/", verbatim),
		inPlace: strings.Fields("size type iops throughput final_snapshot"),
	},
	"google_compute_disk": {
		kind: volume, identify: taggedVolumes("k8s-io-etcd-", unescapeLabel),
		inPlace: strings.Fields("size provisioned_iops provisioned_throughput label_fingerprint"),
	},
	"azurerm_managed_disk":     {kind: volume, identify: taggedVolumes("k8s.io_etcd_", verbatim)},
	"hcloud_volume":            {kind: volume, identify: volumeNamedByID("kops.k8s.io/volume-role"), inPlace: strings.Fields("size delete_protection")},
	"scaleway_instance_volume": {kind: volume, identify: volumeNamedByID("kops.k8s.io/etcd")},
	"digitalocean_volume":      {kind: volume, identify: digitalOceanVolumes, inPlace: strings.Fields("size")},

	"aws_autoscaling_group": {
		kind: group, sizes: strings.Fields("max_size desired_capacity"), subnets: "vpc_zone_identifier",
		inPlace: strings.Fields(`min_size availability_zones launch_template launch_configuration mixed_instances_policy
			load_balancers target_group_arns traffic_source enabled_metrics metrics_granularity
			protect_from_scale_in suspended_processes termination_policies default_cooldown health_check_grace_period
			force_delete force_delete_warm_pool ignore_failed_scaling_activities wait_for_capacity_timeout`),
		rollsBy: func(values attributes) string {
			return nameIf("instance_refresh", len(values.list("instance_refresh")) > 0)
		},
	},
	"spotinst_elastigroup_aws": {
		kind: group, sizes: strings.Fields("max_size desired_capacity"), subnets: "subnet_ids",
		inPlace: strings.Fields("min_size description image_id user_data key_name"),
		rollsBy: func(values attributes) string {
			return nameIf("update_policy", !isEmpty(values.block("update_policy")["should_roll"]))
		},
	},
	"google_compute_instance_group_manager": {
		kind: group, sizes: strings.Fields("target_size"),
		inPlace: strings.Fields("version update_policy target_pools list_managed_instances_results fingerprint status"),
		rollsBy: func(values attributes) string {
			return nameIf("update_policy", values.block("update_policy").text("type") == "PROACTIVE")
		},
	},
	// By default the provider reimages a scale set's machines for a new image or user data.
	"azurerm_linux_virtual_machine_scale_set": {kind: group, sizes: strings.Fields("instances")},
	"hcloud_server":            {kind: group, inPlace: strings.Fields("backups delete_protection rebuild_protection")},
	"digitalocean_droplet":     {kind: group, inPlace: strings.Fields("backups")},
	"scaleway_instance_server": {kind: group},
}

func nameIf(name string, on bool) string {
	if on {
		return name
	}
	return ""
}

// bystanders are patterns for the other types that kops writes, and their close kin.
// An Azure resource group is none: it takes its machines with it.
var bystanders = strings.Fields(`
	aws_iam_* aws_s3_* aws_sqs_* aws_cloudwatch_* aws_route53_* aws_key_pair
	aws_launch_template aws_launch_configuration aws_autoscaling_lifecycle_hook aws_autoscaling_attachment
	aws_vpc aws_vpc_* aws_route aws_route_table* aws_security_group* aws_*_gateway aws_eip aws_elb aws_lb aws_lb_*
	spotinst_ocean_aws spotinst_ocean_aws_launch_spec

	google_storage_* google_service_account* google_project_iam_* google_dns_*
	google_compute_network google_compute_subnetwork google_compute_firewall google_compute_router* google_compute_address
	google_compute_forwarding_rule google_compute_target_pool google_compute_*backend_service google_compute_*health_check

	azurerm_role_assignment azurerm_storage_blob azurerm_virtual_network azurerm_subnet* azurerm_route azurerm_route_table
	azurerm_*_security_group azurerm_network_security_rule azurerm_nat_gateway* azurerm_public_ip azurerm_lb azurerm_lb_*

	hcloud_network* hcloud_firewall hcloud_load_balancer* hcloud_ssh_key
	digitalocean_vpc digitalocean_loadbalancer digitalocean_ssh_key digitalocean_record digitalocean_spaces_*
	scaleway_instance_ip scaleway_lb scaleway_lb_* scaleway_iam_* scaleway_domain_* scaleway_object*

	random_* tls_* local_file local_sensitive_file`)

func typeOf(name string) resourceType {
	matches := func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // the patterns are well formed
		return ok
	}
	switch holder, ok := holders[name]; {
	case ok:
		return holder
	case name == "aws_subnet", name == "google_compute_instance_template":
		return resourceType{kind: referent}
	case slices.ContainsFunc(bystanders, matches):
		return resourceType{kind: bystander}
	}
	return resourceType{}
}
