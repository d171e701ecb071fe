package terraform

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
)

// suffixes returns what follows prefix in each key that has it, in order.
func suffixes(tags map[string]string, prefix string) []string {
	var found []string
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found = append(found, rest)
		}
	}
	return found
}

func ownerOf(tags map[string]string) string {
	owner := cmp.Or(tags["KubernetesCluster"], tags["k8s-io-cluster-name"], tags["kops.k8s.io/cluster"])
	if azure := suffixes(tags, "kubernetes.io_cluster_"); owner == "" && len(azure) == 1 {
		return azure[0]
	}
	return owner
}

func groupOf(tags map[string]string) string {
	return cmp.Or(tags["kops.k8s.io/instancegroup"], tags["k8s-io-instance-group"], tags["kops.k8s.io_instancegroup"],
		tags["kops.k8s.io/instance-group"], tags["kops-instancegroup"])
}

type role int

const (
	noRole role = iota
	worker
	controlPlane
)

// roleOf takes a machine for a worker only if its tags say so.
func roleOf(tags map[string]string) role {
	names := slices.Concat(suffixes(tags, "k8s.io/role/"), suffixes(tags, "k8s-io-role-"), suffixes(tags, "k8s.io_role_"))
	for _, key := range []string{"kops.k8s.io/instance-role", "kops.k8s.io/role", "kops-instance-role"} {
		names = append(names, strings.FieldsFunc(strings.ToLower(tags[key]), isComma)...)
	}
	// Older kops gives a droplet no role, but marks each one of the control plane.
	if _, marked := tags["KubernetesCluster-Master"]; marked {
		return controlPlane
	} else if len(names) == 0 && tags["kops-instancegroup"] != "" {
		return worker
	}
	among := func(roles ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(roles, name) })
	}
	switch {
	case among("control-plane", "controlplane", "master", "etcd"):
		return controlPlane
	case among("node", "bastion", "apiserver"):
		return worker
	}
	return noRole
}

func isComma(c rune) bool { return c == ',' }

// taggedVolumes reads tags of the form k8s.io/etcd/main = a/a,b,c.
func taggedVolumes(prefix string, decode func(string) string) func(attributes) []Volume {
	return func(values attributes) []Volume {
		var volumes []Volume
		tags := values.tags()
		for _, cluster := range suffixes(tags, prefix) {
			member, peers, _ := strings.Cut(decode(tags[prefix+cluster]), "/")
			volumes = append(volumes, Volume{Cluster: cluster, Member: member, Peers: strings.FieldsFunc(peers, isComma)})
		}
		return volumes
	}
}

func verbatim(tag string) string { return tag }

// unescapeLabel undoes kops's URL escaping with "-" in the place of "%".
func unescapeLabel(label string) string {
	if value, err := url.PathUnescape(strings.ReplaceAll(label, "-", "%")); err == nil {
		return value
	}
	return label
}

// volumeNamedByID reads a volume whose member is called vol-ID, and whose etcd
// cluster is the value of a tag. Scaleway's IDs have the zone and a slash in front.
func volumeNamedByID(clusterTag string) func(attributes) []Volume {
	return func(values attributes) []Volume {
		tags := values.tags()
		v := Volume{Cluster: tags[clusterTag], Group: groupOf(tags)}
		if v.Cluster == "" {
			return nil
		}
		if id := values.text("id"); id != "" {
			v.EtcdName = "vol-" + path.Base(id)
			v.Member, _, _ = strings.Cut(cmp.Or(values.text("name"), id), ".etcd-"+v.Cluster+".")
		}
		return []Volume{v}
	}
}

// digitalOceanVolumes reads tags of the form etcdCluster-main:a.
func digitalOceanVolumes(values attributes) []Volume {
	volumes := taggedVolumes("etcdCluster-", verbatim)(values)
	for i := range volumes {
		volumes[i].EtcdName = values.text("name")
	}
	return volumes
}
