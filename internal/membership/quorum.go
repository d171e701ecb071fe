package membership

// Tally counts a cluster's voters.
type Tally struct {
	Voters, Healthy int
	// Reserved are those of the Healthy that count as down (rule 16).
	Reserved int
}

// Available is the number of voters that can be counted on.
func (t Tally) Available() int { return t.Healthy - t.Reserved }

// Quorum is the number of voters that must agree to anything.
func (t Tally) Quorum() int { return t.Voters/2 + 1 }

// HasMajority reports whether the available voters are a quorum.
func (t Tally) HasMajority() bool { return t.Available() >= t.Quorum() }

// Tolerance is how many more voters can fail before quorum is lost.
func (t Tally) Tolerance() int { return max(0, t.Available()-t.Quorum()) }
