package membership

import (
	"cmp"
	"fmt"
	"strings"
)

func join[T any](items []T, separator string, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, separator)
}

func labels(members []*MemberState) string { return join(members, ", ", (*MemberState).Label) }

func (m Member) label() string { return cmp.Or(m.Name, m.ID.String()) }

func conditions(members []*MemberState) string { return join(members, "; ", (*MemberState).condition) }

func machineNames(machines []*Machine) string {
	return join(machines, ", ", func(m *Machine) string { return m.Name })
}

// Plural is "1 voter" or "2 voters".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// need is how many of its voters a cluster needs: "both", "3 of them".
func (t Tally) need() string {
	switch t.Voters {
	case 1:
		return "it"
	case 2:
		return "both"
	}
	return fmt.Sprintf("%d of them", t.Quorum())
}

func (s Stranger) describe() string {
	text := fmt.Sprintf("cluster %s answers at %s", s.ID, strings.Join(s.URLs, ", "))
	if len(s.Members) > 0 {
		text += " with members " + join(s.Members, ", ", Member.label)
	}
	if s.HasQuorum {
		text += ", and has quorum"
	}
	return text
}
