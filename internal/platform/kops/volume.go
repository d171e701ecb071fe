package kops

import (
	"cmp"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// volume is a member's disk, with kops's defaults applied.
type volume struct {
	kind, kmsKey           string
	size, iops, throughput int
	encrypted              bool
}

const defaultVolumeSize = 20

func (m *Manifest) readVolume(r *fieldReader, member *yaml.Node) volume {
	text := func(field string) string { return r.optional(m.cluster, member, field) }
	number := func(field string) int { return r.number(m.cluster, member, 0, field) }
	defaultKind := map[string]string{"aws": "gp3", "gce": "pd-ssd", "azure": "StandardSSD_LRS"}[m.cloud]
	return volume{
		kind:       cmp.Or(text("volumeType"), defaultKind),
		kmsKey:     cmp.Or(text("kmsKeyId"), text("kmsKeyID")),
		size:       cmp.Or(number("volumeSize"), defaultVolumeSize),
		iops:       cmp.Or(number("volumeIops"), number("volumeIOPS")),
		throughput: number("volumeThroughput"),
		encrypted:  r.flag(m.cluster, member, "encryptedVolume"),
	}
}

// effect is what it takes to change a setting of a volume that exists.
type effect int

const (
	unknownEffect effect = iota
	inPlace
	// inPlaceByTerraform is a change that kops update cluster refuses to make itself.
	inPlaceByTerraform
	// newVolume is a change for which Terraform replaces the volume, or which kops or
	// the cloud refuses.
	newVolume
)

// cloudEffects are the effects of each change on one cloud.
type cloudEffects struct{ retype, grow, shrink, tune effect }

func effectsOn(cloud string) cloudEffects {
	switch cloud {
	case "aws":
		return cloudEffects{retype: inPlace, grow: inPlace, shrink: newVolume, tune: inPlace}
	case "gce":
		return cloudEffects{retype: newVolume, grow: inPlaceByTerraform, shrink: newVolume}
	case "openstack":
		return cloudEffects{retype: newVolume, grow: newVolume, shrink: newVolume}
	case "hetzner":
		return cloudEffects{grow: newVolume, shrink: newVolume}
	}
	return cloudEffects{}
}

// volumeChange is one changed setting of a member's volume.
type volumeChange struct {
	// what names the setting, and reads on from "changes".
	what   string
	effect effect
}

func (was volume) changesTo(now volume, cloud string) []volumeChange {
	var changes []volumeChange
	add := func(changed bool, e effect, what string) {
		if changed {
			changes = append(changes, volumeChange{what, e})
		}
	}
	on := effectsOn(cloud)
	size := fmt.Sprintf("volumeSize (%d to %d)", was.size, now.size)
	add(was.encrypted != now.encrypted || was.kmsKey != now.kmsKey, newVolume, "the encryption")
	add(was.kind != now.kind, on.retype, fmt.Sprintf("volumeType (%s to %s)", cmp.Or(was.kind, "the default"), cmp.Or(now.kind, "the default")))
	add(was.size < now.size, on.grow, size)
	add(was.size > now.size, on.shrink, size)
	add(was.iops != now.iops, on.tune, "volumeIops")
	add(was.throughput != now.throughput, on.tune, "volumeThroughput")
	return changes
}

// volumeChange returns the first change with that effect that the edit makes to the
// volume of a member that stays, or the zero value.
func (e *Edit) volumeChange(was, now Member, effect effect) volumeChange {
	return find(was.volume.changesTo(now.volume, e.Old.cloud), func(c volumeChange) bool { return c.effect == effect })
}
