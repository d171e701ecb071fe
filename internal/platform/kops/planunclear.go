package kops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/kops/terraform"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// maxUnclear keeps the refusal of a large plan readable.
const maxUnclear = 20

// unclearChange is a change in a Terraform plan whose effect on etcd is not known.
type unclearChange struct {
	terraform.Resource
	// members are those that the resource holds, or whose address it has.
	members []*membership.MemberState
}

// refuseUnclear is the one place where check terraform decides on what it does not
// understand. Only the operator's word lets such a change pass, and a word about a
// whole type does not cover a resource that is linked to a member.
func (t *tracer) refuseUnclear(harmless []string) {
	var details []string
	for _, c := range t.unclear {
		if slices.Contains(harmless, c.Address) || len(c.members) == 0 && slices.Contains(harmless, c.Type) {
			t.note("%s (%s) was not checked, because of --harmless.", c.Address, c.Fate)
		} else {
			details = append(details, fmt.Sprintf("%s (%s): %s", c.Address, c.Fate, c.reason()))
		}
	}
	if len(details) == 0 {
		return
	}
	if len(details) > maxUnclear {
		details = append(details[:maxUnclear], fmt.Sprintf("There are %d more", len(details)-maxUnclear))
	}
	t.verdict.Refusals = append(t.verdict.Refusals, &advice.Refusal{
		Outcome: advice.Failed, Code: codePlanNotUnderstood, Details: details,
		Summary: "part of the plan was not understood, so quorate cannot say that it is safe for etcd",
		Remedy: say("If a change stops or destroys a member's machine or disk, apply it to one machine at a time, after quorate check stop or quorate check destroy. " +
			"If it does not, run this again with --harmless and the resource's address or type"),
	})
}

func (c unclearChange) reason() string {
	switch members := seq.Join(c.members, ", ", (*membership.MemberState).Label); {
	case members != "" && len(c.Fields) > 0:
		return fmt.Sprintf("quorate does not know what %s will do to %s", strings.Join(c.Fields, ", "), members)
	case members != "" && c.Fate.Destroys():
		return "it has the address of " + members + ", which etcd still lists"
	case members != "":
		return "quorate does not know what this will do to " + members
	}
	return "neither its type nor a kops tag says whether it holds a member"
}
