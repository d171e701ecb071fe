package membership

// This file reads a member's account of its database file. A compaction frees pages
// inside the file, only a defragmentation shrinks it, and the quota counts all of it.

const (
	// nearQuota is the percentage of the quota at which a database needs attention.
	nearQuota = 80
	// full is that at which too little is left for it to be worth disarming NOSPACE.
	full = 99
	// A file is bloated by OpenShift's measure: that much is unused, in bytes and in percent.
	bloatBytes, bloatPercent = 100 << 20, 45
	// Less than this is not worth a defragmentation, even one that was asked for.
	gainBytes, gainPercent = 4 << 20, 20
)

// Unused is how many bytes a defragmentation would free.
func (s Status) Unused() int64 {
	if s.DBSizeInUse <= 0 {
		return 0
	}
	return max(s.DBSize-s.DBSizeInUse, 0)
}

// NearQuota reports whether the file is close to the quota, or beyond it.
func (s Status) NearQuota() bool { return s.Quota > 0 && s.DBSize*100 >= s.Quota*nearQuota }

// OverQuota reports whether the next write through the member would raise NOSPACE.
func (s Status) OverQuota() bool { return s.Quota > 0 && s.DBSize >= s.Quota }

// Full reports whether the next few writes would.
func (s Status) Full() bool { return s.Quota > 0 && s.DBSize*100 >= s.Quota*full }

// NearQuotaInUse reports whether the file would be close to the quota even once it is defragmented.
func (s Status) NearQuotaInUse() bool {
	s.DBSize -= s.Unused()
	return s.NearQuota()
}

// Bloated reports whether so much of the file is unused that it is time to defragment.
func (s Status) Bloated() bool { return s.wastes(bloatBytes, bloatPercent) }

// WouldGain reports whether a defragmentation would free enough to be worth its pause.
func (s Status) WouldGain() bool {
	return s.wastes(gainBytes, gainPercent) || s.NearQuota() && s.wastes(gainBytes, gainPercent/4)
}

// wastes scales the bytes down for a small quota.
func (s Status) wastes(bytes, percent int64) bool {
	if s.Quota > 0 {
		bytes = min(bytes, s.Quota/20)
	}
	return s.Unused() >= bytes && s.Unused()*100 >= s.DBSize*percent
}

// assessQuotas fills in the quotas that only an inquiry could tell.
func (c *Cluster) assessQuotas() {
	for _, q := range c.Observation.Testimony.Quotas {
		if m := c.Member(q.Member); m != nil && m.URL != "" && m.Status.Quota == 0 {
			m.Status.Quota = q.Bytes
		}
	}
}
