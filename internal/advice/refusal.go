// Package advice puts what the model shows, and what the planner and package
// deletion decide, into words and into commands that can be pasted. Nothing reads
// these back as state.
package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// A Refusal is why something that was asked for will not be done: the member,
// the arithmetic and the way out.
type Refusal struct {
	// Outcome is Refused, QuorumLost, or Failed for bad input and no connection.
	Outcome Outcome
	Code    Code
	Cluster string
	Member  membership.MemberID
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

// Finding is the refusal in the shape of a finding.
func (r *Refusal) Finding() Finding {
	return Finding{
		Code: r.Code, Severity: Critical, Cluster: r.Cluster, Member: r.Member, Remedy: r.Remedy,
		Message: strings.Join(append([]string{r.Summary}, r.Details...), ". "),
	}
}

// Refusals are all the reasons against one request.
type Refusals []*Refusal

// Outcome is the worst of the refusals' outcomes, or OK if there is none.
func (rs Refusals) Outcome() Outcome {
	return Worst(seq.Map(rs, func(r *Refusal) Outcome { return r.Outcome })...)
}

// ExplainAll explains refusals, and gives one that is repeated only once.
func ExplainAll(v *membership.View, refusals []*planner.Refusal) Refusals {
	var all Refusals
	for _, r := range refusals {
		if next := Explain(v, r); !slices.ContainsFunc(all, func(old *Refusal) bool { return old.Summary == next.Summary }) {
			all = append(all, next)
		}
	}
	return all
}

// Explain puts a refusal into words.
func Explain(v *membership.View, r *planner.Refusal) *Refusal {
	w := wording{Refusal: r, adviser: adviser{v}, out: &Refusal{Outcome: Refused}}
	if r.Cluster != nil {
		w.out.Cluster = r.Cluster.Spec.Name
	}
	if r.Member != nil {
		w.out.Member = r.Member.ID
	}
	if !w.aboutCluster() && !w.aboutRemoval() && !w.aboutStop() && !w.aboutNewcomer() && !w.aboutName() && !w.aboutMachine() && !w.aboutHost() && !w.aboutUpkeep() {
		w.fail("", "quorate has no words for its refusal number %d", r.Cause)
	}
	if r.Step != nil && r.Step.Action == planner.Defrag {
		w.because("A member serves nobody while it is defragmented, so it counts as stopped")
	}
	return w.out
}

// A wording is one refusal on its way into words. Each of its about methods knows
// some causes, and reports whether the refusal's is among them.
type wording struct {
	*planner.Refusal
	adviser
	out *Refusal
}

func (w wording) cluster() string { return w.out.Cluster }

func (w wording) refuse(code Code, format string, args ...any) wording {
	w.out.Code, w.out.Summary = code, fmt.Sprintf(format, args...)
	return w
}

// fail is refuse, for bad input or no connection.
func (w wording) fail(code Code, format string, args ...any) wording {
	w.out.Outcome = Failed
	return w.refuse(code, format, args...)
}

func (w wording) because(format string, args ...any) wording {
	w.out.Details = append(w.out.Details, fmt.Sprintf(format, args...))
	return w
}

func (w wording) remedy(r Remedy) { w.out.Remedy = r }

func (w wording) advise(text string, commands ...string) { w.remedy(Remedy{text, commands}) }
