package membership

// Tally counts a cluster's voters.
type Tally struct {
	Voters, Healthy int
}

// Quorum is the number of voters that must agree to anything.
func (t Tally) Quorum() int { return t.Voters/2 + 1 }

// HasMajority reports whether the healthy voters are a quorum.
func (t Tally) HasMajority() bool { return t.Healthy >= t.Quorum() }

// Tolerance is how many more voters can fail before quorum is lost.
func (t Tally) Tolerance() int { return max(0, t.Healthy-t.Quorum()) }
