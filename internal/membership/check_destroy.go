package membership

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// CheckDestroy says whether none of the machines holds a member any more.
func (v *View) CheckDestroy(machines []string) Verdict {
	var verdict Verdict
	for _, c := range v.Clusters {
		verdict.refuse(v.unaccountable(c))
	}
	if len(verdict.Refusals) > 0 {
		return verdict
	}
	// An unknown name may be a typo, unless every member is accounted for.
	accounted := !slices.ContainsFunc(v.Clusters, func(c *Cluster) bool {
		return slices.ContainsFunc(c.Members, func(m *MemberState) bool { return m.Machine == nil })
	})
	for _, name := range machines {
		held, alike := v.anyCalled(name), v.resembling(name)
		switch {
		case len(held) > 0:
			verdict.refuse(v.stillMember(name, held))
		case v.Inventory.Machine(name) == nil && !accounted:
			verdict.refuse(v.unknownName(name).because("Without a machine for every member, an unknown name cannot be told from a typo"))
		case v.Inventory.Machine(name) == nil && alike != nil:
			verdict.refuse(v.unknownName(name).because("It may mean %s, which is still a member", alike.Label()))
		case v.Inventory.Machine(name) == nil:
			verdict.Notes = append(verdict.Notes, fmt.Sprintf("%s holds no member, though no machine has that name. Every member is on one of %s.", name, machineNames(v.seated())))
		case v.mayServe(v.Inventory.Machine(name)) != nil:
			verdict.refuse(v.mayServe(v.Inventory.Machine(name)))
		default:
			verdict.Notes = append(verdict.Notes, name+" holds no member.")
		}
	}
	return verdict
}

// unaccountable refuses to let any machine go while it is not known who the
// cluster's members are.
func (v *View) unaccountable(c *Cluster) *Refusal {
	return cmp.Or(v.unproved(c), v.misfit(c), v.twoClusters(c))
}

// mayServe refuses if a member that is not known to be dead might be the
// machine's. A dead one holds nothing up: once the machine is gone it is an
// orphan, and rule 4 removes it.
func (v *View) mayServe(machine *Machine) *Refusal {
	nameless := machine.Deletion != nil && machine.Deletion.Nameless || v.Inventory.Source == Observed && len(machine.Addresses) == 0
	for _, c := range v.Clusters {
		m := find(c.Members, func(m *MemberState) bool {
			return !m.Silent && (slices.Contains(m.suspects, machine) || nameless && c.MemberOn(machine) == nil && !m.Learner && m.unmatched())
		})
		if m == nil && c.MemberOn(machine) == nil && c.runsUnknownEtcd(machine) {
			return c.refuse(CodeForeignCluster, nil, "an etcd that is no member of %s runs on %s", c.Spec.Name, machine.Name).
				because("%s has only %s. If that member lost its data and started afresh, the real data is on %s", c.Spec.Name, c.Members[0].Label(), machine.Name).
				mend(Remedy{Text: "Find out which one has the data. If " + machine.Name + " was removed on purpose, stop its etcd and ask again"})
		}
		if m != nil {
			return c.refuse(CodeAmbiguousMember, m, "it is not clear whether member %s (%s) of %s is %s's", m.ID, m.Label(), c.Spec.Name, machine.Name).
				because("It is left alone because %s", cmp.Or(m.Doubt, "it has no machine, and "+machine.Name+" has no known member")).
				mend(Remedy{"If it is", []string{v.removal(m)}})
		}
	}
	return nil
}

// seated returns the machines that hold a member.
func (v *View) seated() []*Machine {
	var machines []*Machine
	for i := range v.Inventory.Machines {
		if m := &v.Inventory.Machines[i]; len(v.membersOn(m)) > 0 {
			machines = append(machines, m)
		}
	}
	return machines
}

// resembling returns a member that an unknown word may be meant for: by its address,
// with or without a domain or a hyphen, or in a list that the shell did not split.
func (v *View) resembling(word string) *MemberState {
	// People leave these out or mistype them. Between two numbers they carry meaning.
	separator := regexp.MustCompile(`(\pL)[-_]`)
	spelling := func(name string) string { return separator.ReplaceAllString(canonicalHost(name), "$1") + "." }
	alike := func(a, b string) bool {
		a, b = spelling(a), spelling(b)
		return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
	}
	parts := strings.FieldsFunc(word, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, c := range v.Clusters {
		for _, m := range c.Members {
			names := []string{m.Name, m.peerHost()}
			if m.Machine != nil {
				names = slices.Concat(names, []string{m.Machine.Name}, m.Machine.Aliases, m.Machine.Addresses)
			}
			for _, part := range parts {
				part = part[strings.LastIndex(part, "/")+1:] // kubectl writes node/NAME
				if slices.ContainsFunc(names, func(name string) bool { return alike(name, part) }) {
					return m
				}
			}
		}
	}
	return nil
}

func (v *View) stillMember(name string, held []*MemberState) *Refusal {
	remedy := Remedy{Text: "Remove it first"}
	for _, m := range held {
		if command := v.Command("remove", v.Handle(m)); !slices.Contains(remedy.Commands, command) {
			remedy.Commands = append(remedy.Commands, command)
		}
	}
	if last := find(held, func(m *MemberState) bool { return !m.Learner && m.cluster.Tally().Voters == 1 }); last != nil {
		remedy = Remedy{Text: "It is the last voter of " + last.Ref().Cluster + ", which ends with it. Unless that is meant, add another member first"}
	}
	var clusters []string
	for _, m := range held {
		clusters = append(clusters, m.Ref().Cluster)
	}
	return held[0].cluster.refuse(CodeStillMember, held[0], "%s still holds a member of %s", name, strings.Join(slices.Compact(clusters), " and ")).
		because("Destroying the machine would leave that member listed, and counted towards quorum").mend(remedy)
}
