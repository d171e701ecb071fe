package render

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-etcd/quorate/internal/advice"
)

func TestARemedyAppearsOnce(t *testing.T) {
	remove := advice.Remedy{Text: "Remove it", Commands: []string{"quorate remove c"}}
	findings := []advice.Finding{
		{Code: "one", Severity: advice.Critical, Message: "First", Remedy: remove},
		{Code: "two", Severity: advice.Warning, Message: "Second", Remedy: advice.Remedy{Text: "Wait"}},
		{Code: "three", Severity: advice.Warning, Message: "Third", Remedy: advice.Remedy{Text: "If it is gone", Commands: remove.Commands}},
		{Code: "four", Severity: advice.Warning, Message: "Fourth", Remedy: remove},
	}
	refusals := advice.Refusals{{Summary: "first", Remedy: remove}, {Summary: "second", Remedy: remove}}
	const want = `  critical one
    First.
  warning four
    Fourth.
    Remove it: quorate remove c
  warning three
    Third.
    If it is gone: the same command as above.
  warning two
    Second.
    Wait.
Refused: first.
Refused: second.
  Remove it: quorate remove c
`
	if diff := cmp.Diff(want, printed(pipeWidth, func(p *Printer) { p.Findings(findings); p.Refusals(refusals) })); diff != "" {
		t.Error(diff)
	}

	var doc strings.Builder
	if err := (&Report{Findings: findings, Refusals: refusals}).WriteJSON(&doc); err != nil || strings.Count(doc.String(), remove.String()) != 4 {
		t.Errorf("JSON must keep every remedy (%v):\n%s", err, &doc)
	}
}
