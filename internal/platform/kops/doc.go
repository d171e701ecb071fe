// Package kops knows how kops and its etcd-manager lay out a control plane.
//
// Offline, [Load] reads Cluster and InstanceGroup manifests, [Manifest.Risks]
// judges one set and [Compare] an edit, which [Edit.Stages] cuts into safe parts.
// Against a live cluster, the package supplies names, ports and credentials, and
// traces a Terraform plan's volumes and groups to members.
//
// etcd-manager evicts an arbitrary member when more managers hold etcd state than
// the cluster should have members. Everything here therefore keeps one order:
// remove the member, stop its machine, let its manager expire, and only then
// start a newcomer or lower the count.
package kops
