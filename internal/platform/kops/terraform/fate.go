package terraform

import (
	"fmt"
	"maps"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"
)

// fateOf goes by a change's actions alone. An update is [Altered] until its fields
// have been weighed, and so is an action that is new to quorate.
func fateOf(actions tfjson.Actions) Fate {
	keeps := []tfjson.Action{tfjson.ActionNoop, tfjson.ActionRead, tfjson.ActionCreate, tfjson.ActionForget}
	switch {
	case actions.Replace():
		return Replaced
	case slices.Contains(actions, tfjson.ActionDelete):
		return Deleted
	case slices.ContainsFunc(actions, func(a tfjson.Action) bool { return !slices.Contains(keeps, a) }):
		return Altered
	}
	return Kept
}

// weighUpdate returns the fate of a volume or group that is updated in place, with
// the fields that are not known to leave its member running.
func (t resourceType) weighUpdate(before, after, unknown attributes) (Fate, []string) {
	for _, size := range t.sizes {
		was, wasKnown := before.number(size)
		if now, ok := after.number(size); ok && now == 0 && (was > 0 || !wasKnown) {
			return Emptied, nil
		}
	}
	updated := attributes{}
	maps.Copy(updated, before)
	maps.Copy(updated, after)

	changed := changedFields(before, after, unknown)
	doubtful := slices.DeleteFunc(slices.Clone(changed), func(field string) bool {
		switch {
		case slices.Contains(t.sizes, field):
			// A group that shrinks chooses for itself which machine to end.
			was, _ := before.number(field)
			now, ok := after.number(field)
			return ok && now >= was
		case field == t.subnets:
			// A machine is ended when its group loses its subnet, not when it gains one.
			return !slices.ContainsFunc(before.texts(field), func(id string) bool { return !slices.Contains(after.texts(field), id) })
		case slices.Contains(tagFields, field):
			return t.identity(before) == t.identity(updated)
		}
		return field == "timeouts" || slices.Contains(t.inPlace, field)
	})
	if t.rollsBy != nil && len(changed) > 0 {
		if setting := t.rollsBy(updated); setting != "" && !slices.Contains(doubtful, setting) {
			doubtful = append(doubtful, setting)
		}
	}
	if len(doubtful) > 0 {
		return Altered, doubtful
	}
	return Kept, nil
}

// identity is the part of the tags by which etcd-manager finds a volume, or kops a
// machine. A volume's list of peers is no part of it: kops rewrites that freely.
func (t resourceType) identity(values attributes) string {
	tags := values.tags()
	identity := fmt.Sprintln(ownerOf(tags), groupOf(tags), roleOf(tags))
	if t.identify != nil {
		for _, v := range t.identify(values) {
			identity += fmt.Sprintln(v.Cluster, v.Member)
		}
	}
	return identity
}
