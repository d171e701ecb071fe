package membership

import "time"

// Absences records since when each member has been both without a machine and
// silent, without a break.
type Absences map[MemberRef]time.Time

// After returns the record as it stands after one more round. Whatever that
// round did not prove absent starts its wait again.
func (a Absences) After(v *View) Absences {
	next := Absences{}
	for _, c := range v.Clusters {
		if c.Standing != HasQuorum || v.Inventory.Source == NoInventory {
			continue
		}
		for _, m := range c.Members {
			if !m.unmatched() || !m.Silent {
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
