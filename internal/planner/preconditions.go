package planner

import (
	"cmp"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Each function of this file refuses for one state of a cluster, or returns nil.

func refuseIf(condition bool, cause Cause, c *membership.Cluster) *Refusal {
	if !condition {
		return nil
	}
	return &Refusal{Cause: cause, Cluster: c}
}

// Unproved refuses anything without a linearizable member list (rule 1).
func Unproved(c *membership.Cluster) *Refusal {
	cause := Unreachable
	switch c.QuorumState {
	case membership.HasQuorum:
		return nil
	case membership.NoQuorum:
		cause = QuorumLost
	case membership.WrongCluster:
		cause = WrongCluster
	case membership.Split:
		cause = SplitCluster
	case membership.Unknown:
	}
	return &Refusal{Cause: cause, Cluster: c}
}

// Untrusted refuses where two clusters answer, or data is corrupt or differs
// (rules 5 and 19).
func Untrusted(c *membership.Cluster) *Refusal {
	return cmp.Or(Rivalled(c), refuseIf(c.Alarmed(membership.Corruption), CorruptAlarm, c), Diverged(c))
}

// Rivalled refuses where another cluster answers beside this one.
func Rivalled(c *membership.Cluster) *Refusal {
	return refuseIf(len(c.ForeignClusters) > 0 && c.QuorumState != membership.WrongCluster, TwoClusters, c)
}

// Diverged refuses while the voters' copies of the data differ, or may (rule 19).
func Diverged(c *membership.Cluster) *Refusal {
	if odd := c.OddOnes(); len(odd) > 0 {
		return refuseMember(DataDiffers, odd[0])
	}
	return refuseIf(c.QuorumState == membership.HasQuorum && c.Uncompared() != "", DataUncompared, c)
}

// Misfit refuses an inventory that no member fits (rule 4).
func Misfit(c *membership.Cluster) *Refusal {
	return refuseIf(c.View.Inventory.Source != membership.NoInventory && len(c.Members) > 0 && !c.FitsInventory(), WrongInventory, c)
}

// Unlockable refuses if an alarm forbids the write that a lock needs (rule 10).
func Unlockable(v *membership.View) *Refusal {
	c := seq.Find(v.Clusters, func(c *membership.Cluster) bool { return c.QuorumState == membership.HasQuorum && len(c.Alarms) > 0 })
	return refuseIf(c != nil, LockUnavailable, c)
}
