package terraform

// Plan is the part of a Terraform plan that bears on etcd. Whatever the plan changes
// and is not here is known to hold no member.
type Plan struct {
	Volumes []Volume
	Groups  []Group
	// Unknown are the changed resources of which nothing says what they are.
	Unknown []Resource
}

// Fate is what a plan does to a resource that exists.
type Fate string

// Kept is the only fate that needs no judgement.
const (
	// Kept is a resource that is left alone, or changed in ways known to be harmless.
	Kept     Fate = ""
	Deleted  Fate = "delete"
	Replaced Fate = "replace"
	// Emptied is a group that is scaled to no machines.
	Emptied Fate = "scale to zero"
	// Altered is a change whose effect is not known.
	Altered Fate = "change"
	// Invoked is not a resource's fate, but that of a provider's action.
	Invoked Fate = "run"
)

// Destroys reports whether the fate takes a member's data or its machine away.
func (f Fate) Destroys() bool { return f == Deleted || f == Replaced || f == Emptied }

// Resource is what all entries of a plan have in common.
type Resource struct {
	// Address is Terraform's name for the resource.
	Address, Type string
	Fate          Fate
	// Fields are the changes that make the fate [Altered], if the type is known.
	Fields []string
	// Owner is the kops cluster, if the resource is tagged with one. Google Cloud
	// and DigitalOcean spell its dots as hyphens.
	Owner string
	// New is set if the resource does not exist yet.
	New bool
	// Zone is empty if the plan does not tell.
	Zone string
	// IPs are the addresses that a single machine has.
	IPs []string
}

// Volume is the disk of one etcd member.
type Volume struct {
	Resource
	// Cluster and Member are the names in the kops manifest, such as main and a.
	Cluster, Member string
	// Peers are the members of Cluster that the volume's tag lists.
	Peers []string
	// EtcdName is the member's name in etcd, on clouds where it is the volume's.
	EtcdName string
	// Group is the volume's instance group, on clouds that tag it with one.
	Group string
}

// Group is a control-plane instance group, or the one machine that stands for it.
type Group struct {
	Resource
	// Name is the name of the kops InstanceGroup.
	Name string
}
