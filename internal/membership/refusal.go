package membership

import (
	"fmt"
	"strings"
)

// A Refusal is why something that was asked for will not be done: the member,
// the arithmetic and the way out.
type Refusal struct {
	// Outcome is Refused, QuorumLost, or Failed for bad input and no connection.
	Outcome Outcome
	Code    Code
	Cluster string
	Member  MemberID
	// Summary is a clause; Details are sentences. Neither has a full stop.
	Summary string
	Details []string
	Remedy  Remedy
}

// Error returns the whole refusal on one line.
func (r *Refusal) Error() string {
	parts := append([]string{r.Summary}, r.Details...)
	if remedy := r.Remedy.String(); remedy != "" {
		parts = append(parts, remedy)
	}
	return strings.Join(parts, ". ")
}

// Refusals are all the reasons against one request.
type Refusals []*Refusal

// Outcome is the worst of the refusals' outcomes, or OK if there is none.
func (rs Refusals) Outcome() Outcome {
	outcome := OK
	for _, r := range rs {
		outcome = Worst(outcome, r.Outcome)
	}
	return outcome
}

func (c *Cluster) refuse(code Code, m *MemberState, format string, args ...any) *Refusal {
	r := &Refusal{Outcome: Refused, Code: code, Cluster: c.Spec.Name, Summary: fmt.Sprintf(format, args...)}
	if m != nil {
		r.Member = m.ID
	}
	return r
}

func (r *Refusal) because(format string, args ...any) *Refusal {
	r.Details = append(r.Details, fmt.Sprintf(format, args...))
	return r
}

func (r *Refusal) mend(remedy Remedy) *Refusal {
	r.Remedy = remedy
	return r
}
