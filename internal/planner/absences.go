package planner

import (
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Absences records since when each member has been both without a machine and
// down, without a break.
type Absences map[membership.MemberRef]time.Time

// After returns the record as it stands after one more round. Whatever that
// round did not prove absent starts its wait again.
func (a Absences) After(v *membership.View) Absences {
	next := Absences{}
	for _, c := range v.Clusters {
		if c.QuorumState != membership.HasQuorum || v.Inventory.Source == membership.NoInventory {
			continue
		}
		for _, m := range c.Members {
			if !m.Unmatched() || !m.ProvedDown {
				continue
			}
			since, known := a[m.Ref()]
			if !known {
				since = v.At
			}
			next[m.Ref()] = since
		}
	}
	return next
}
