package membership

import (
	"strings"
)

// unproved refuses anything in a cluster without a linearizable member list
// (rule 1). It returns nil if there is one.
func (v *View) unproved(c *Cluster) *Refusal {
	switch c.Standing {
	case NoQuorum:
		r := c.refuse(CodeNoQuorum, nil, "%s has lost quorum", c.Spec.Name).because("%s", c.survivors()).mend(v.regainQuorum(c))
		r.Outcome = QuorumLost
		return r
	case WrongCluster:
		return c.refuse(CodeForeignCluster, nil, "%s should be cluster %s, but %s", c.Spec.Name, c.ID, c.Strangers[0].describe()).
			mend(Remedy{Text: "Check the endpoints. If the cluster was rebuilt or recovered, put its new ID in the inventory"})
	case Split:
		return c.refuse(CodeSplit, nil, "%s is split into separate clusters that share their IDs", c.Spec.Name).
			because("%s", c.Problem).
			because("Each takes writes of its own. That happens when one snapshot is restored on several hosts without --name and --initial-cluster").
			mend(Remedy{Text: "Save each with etcdctl snapshot save, and choose the one to keep. Stop etcd on the other hosts, move their data directories aside, and add them as new members"})
	case Unknown:
		r := c.refuse(CodeUnreachable, nil, "cannot read the members of %s", c.Spec.Name).because("%s", c.Problem).mend(v.reach(c))
		r.Outcome = Failed
		return r
	case HasQuorum:
	}
	return nil
}

// untrusted refuses where two clusters answer, or data is corrupt or differs
// (rules 5 and 19).
func (v *View) untrusted(c *Cluster) *Refusal {
	if refusal := v.twoClusters(c); refusal != nil {
		return refusal
	}
	if c.alarmed(Corruption) {
		return c.refuse(CodeCorrupt, nil, "%s has a CORRUPT alarm", c.Spec.Name).
			because("Until it is disarmed, only a member that you name can be removed").mend(v.mendCorruption(c))
	}
	return v.diverged(c)
}

// twoClusters refuses where another cluster answers beside this one.
func (v *View) twoClusters(c *Cluster) *Refusal {
	if len(c.Strangers) == 0 || c.Standing == WrongCluster {
		return nil
	}
	return c.refuse(CodeForeignCluster, nil, "two clusters answer at the addresses of %s", c.Spec.Name).
		because("It is cluster %s, but %s", c.ID, c.Strangers[0].describe()).mend(v.expelStranger(c))
}

// Unlockable refuses if an alarm forbids the write that a lock needs (rule 10).
func (v *View) Unlockable() *Refusal {
	for _, c := range v.Clusters {
		if c.Standing == HasQuorum && len(c.Alarms) > 0 {
			return c.refuse(CodeLockUnavailable, nil, "the lock of %s cannot be taken under its %s alarm", c.Spec.Name, c.Alarms[0].Type).
				because("Taking it is a write, and the alarm forbids writes").
				mend(Remedy{Text: "Make sure that nobody else is changing the membership, and run this again with --no-lock"})
		}
	}
	return nil
}

// NotAdmitted is the refusal for a step that looks safe from outside and that
// etcd keeps turning down as unhealthy, long after its members should have settled.
func (v *View) NotAdmitted(step Step) *Refusal {
	c := v.Cluster(step.Cluster)
	return c.refuse(CodeNotAdmitted, c.Member(step.Member), "etcd will not %s", step).
		because("Every voter that was asked calls the cluster unhealthy, so some of them are not steadily connected to each other").
		mend(Remedy{Text: "Look in etcd's log for peers that become inactive, mend those links, and run this again"})
}

// misfit refuses an inventory that no member fits (rule 4).
func (v *View) misfit(c *Cluster) *Refusal {
	if v.Inventory.Source == NoInventory || len(c.Members) == 0 || c.fitsInventory() {
		return nil
	}
	var machines []string
	for _, m := range v.Inventory.Machines {
		machines = append(machines, m.Name)
	}
	remedy := Remedy{Text: "Check that the inventory and the endpoints are for the same control plane"}
	if v.Inventory.Source == Declared {
		remedy.Text += ". If every machine really is being replaced, see what that would do"
		remedy.Commands = []string{v.Command("plan", "--replace-all")}
	}
	return c.refuse(CodeInventoryMismatch, nil, "no member of %s matches any machine, so the inventory is wrong", c.Spec.Name).
		because("The members are %s; the machines are %s", labels(c.Members), strings.Join(machines, ", ")).mend(remedy)
}
