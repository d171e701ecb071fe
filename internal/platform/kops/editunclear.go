package kops

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// The fields whose change is understood, in any API version. Each is either weighed
// by [Compare], or known to leave volumes and members where they are.
const (
	knownMemberFields = `name instanceGroup zone volumeType volumeSize volumeIops volumeIOPS volumeThroughput
		encryptedVolume kmsKeyId kmsKeyID`
	knownEtcdFields = `name etcdMembers version image manager backups cpuRequest memoryRequest
		leaderElectionTimeout heartbeatInterval enableEtcdTLS enableTLSAuth`
	knownGroupFields = `role minSize maxSize zones subnets
		additionalSecurityGroups additionalUserData associatePublicIP associatePublicIp autoscale autoscalePriority
		capacityRebalance cloudLabels compressUserData containerd cpuCredits detailedInstanceMonitoring
		externalLoadBalancers fileAssets gcpProvisioningModel guestAccelerators hooks iam image
		instanceInterruptionBehavior instanceMetadata instanceProtection kubelet machineType maxPrice
		mixedInstancesPolicy nodeLabels packages rollingUpdate rootVolume rootVolumeDeleteOnTermination
		rootVolumeEncryption rootVolumeEncryptionKey rootVolumeIops rootVolumeOptimization rootVolumeSize
		rootVolumeThroughput rootVolumeType securityGroupOverride spotDurationInMinutes suspendProcesses
		sysctlParameters taints tenancy updatePolicy volumeMounts volumes`
	knownClusterFields = `etcdClusters subnets zones cloudProvider cloudConfig networking project networkID networkCIDR
		DisableSubnetTags additionalNetworkCIDRs additionalPolicies additionalSans addons api assets authentication
		authorization awsLoadBalancerController certManager channel cloudControllerManager cloudLabels
		clusterAutoscaler clusterDNSDomain configBase configStore containerRuntime containerd controlPlaneKubelet
		dnsControllerGossipConfig dnsZone docker egressProxy encryptionConfig externalDNS externalDns externalPolicies
		fileAssets gossipConfig hooks iam isolateMasters karpenter keyStore kubeAPIServer kubeControllerManager kubeDNS
		kubeProxy kubeScheduler kubelet kubernetesApiAccess kubernetesVersion masterInternalName masterKubelet
		masterPublicName metricsServer nodeAuthorization nodePortAccess nodeProblemDetector nodeTerminationHandler
		nonMasqueradeCIDR ntp packages podCIDR podIdentityWebhook rollingUpdate secretStore
		serviceAccountIssuerDiscovery serviceClusterIPRange snapshotController sshAccess sshKeyName sysctlParameters
		target topology updatePolicy useHostCertificates warmPool`
)

// unclear is the one place where check kops decides what it does not understand: a
// changed field that is not known to leave the members that stay as they are.
func (e *Edit) unclear() []advice.Finding {
	changes := e.unclearInCluster()
	for _, g := range e.Old.Groups {
		if !slices.Contains(e.Leaving, g) {
			changes = slices.Concat(changes, e.unclearInGroup(g), e.unclearInMembers(g))
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return []advice.Finding{{
		Code: codeEditNotUnderstood, Severity: advice.Critical,
		Message: "quorate does not know whether a member loses its volume or its machine when the edit changes " + strings.Join(changes, "; "),
		Remedy: say("Make that change in a separate edit. Before you apply it, read what kops update cluster prints without --yes, " +
			"or give Terraform's plan to quorate check terraform"),
	}}
}

func (e *Edit) unclearInCluster() []string {
	spec := func(m *Manifest) *yaml.Node { return document.Field(m.cluster.root, "spec") }
	changes := unknownChanges(spec(e.Old), spec(e.New), knownClusterFields, "the Cluster")
	was, now := e.Old.placement(), e.New.placement()
	for _, setting := range slices.Sorted(maps.Keys(was)) {
		if was[setting] != now[setting] {
			changes = append(changes, setting+" of the Cluster")
		}
	}
	for _, c := range e.Old.Clusters {
		if after := e.New.etcdCluster(c.Name); after.node != nil {
			changes = append(changes, unknownChanges(c.node, after.node, knownEtcdFields, "the etcd cluster "+c.Name)...)
		}
	}
	return changes
}

// placement holds the settings that say where all volumes and machines are, from
// wherever the API version keeps them.
func (m *Manifest) placement() map[string]string {
	first := func(paths ...string) (text string) {
		for _, path := range paths {
			text = cmp.Or(text, document.Text(m.cluster.root, strings.Split("spec."+path, ".")...))
		}
		return text
	}
	ofCloud := func(path string) string { return first("cloudConfig."+path, "cloudProvider."+path) }
	return map[string]string{
		"cloudProvider":      m.cloud,
		"project":            first("project", "cloudProvider.gce.project"),
		"networkID":          first("networkID", "networking.networkID"),
		"networkCIDR":        first("networkCIDR", "networking.networkCIDR"),
		"subscriptionId":     cmp.Or(ofCloud("azure.subscriptionId"), ofCloud("azure.subscriptionID")),
		"resourceGroupName":  ofCloud("azure.resourceGroupName"),
		"override-volume-az": ofCloud("openstack.blockStorage.override-volume-az"),
	}
}

func (e *Edit) unclearInGroup(g *Group) []string {
	switch after := e.New.group(g.Name); {
	case after == nil, g.Missing, after.Missing:
	case g.isDefined() && after.isDefined():
		return unknownChanges(document.Field(g.object.root, "spec"), document.Field(after.object.root, "spec"), knownGroupFields, "the group "+g.Name)
	case g.Zone != "" && after.Zone != "" && g.Zone != after.Zone, slices.ContainsFunc(e.Old.subnets, func(s subnet) bool {
		return (g.Zone == "" || g.Zone == s.zone) && e.New.subnet(s.name).zone != s.zone
	}):
		return []string{fmt.Sprintf("a subnet or zone that %s may use, whose InstanceGroup is not in both inputs", g.Name)}
	}
	return nil
}

func (e *Edit) unclearInMembers(g *Group) []string {
	var changes []string
	for _, c := range e.Old.Clusters {
		was, now := e.Old.member(c.Name, g.Name), e.New.member(c.Name, g.Name)
		if was.node == nil || now.node == nil {
			continue
		}
		name := MemberName(c.Name, was.Name)
		if change := e.volumeChange(was, now, unknownEffect); change.what != "" {
			changes = append(changes, change.what+" of "+name)
		}
		changes = append(changes, unknownChanges(was.node, now.node, knownMemberFields, name)...)
	}
	return changes
}

// unknownChanges names the fields in which two mappings differ, but for the known ones.
func unknownChanges(was, now *yaml.Node, known, owner string) []string {
	unknown := seq.Filter(changedFields(was, now), func(field string) bool { return !slices.Contains(strings.Fields(known), field) })
	return seq.Map(unknown, func(field string) string { return field + " of " + owner })
}

// changedFields takes no notice of order, and takes a null for a field left out.
func changedFields(was, now *yaml.Node) []string {
	pairs := map[string][2]*yaml.Node{}
	for side, mapping := range []*yaml.Node{was, now} {
		for key, value := range document.Fields(mapping) {
			pair := pairs[key.Value]
			pair[side] = document.Field(value)
			pairs[key.Value] = pair
		}
	}
	maps.DeleteFunc(pairs, func(_ string, pair [2]*yaml.Node) bool { return equivalent(pair[0], pair[1]) })
	return slices.Sorted(maps.Keys(pairs))
}

func equivalent(a, b *yaml.Node) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.Kind == yaml.MappingNode && b.Kind == yaml.MappingNode:
		return len(changedFields(a, b)) == 0
	}
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, equivalent)
}
