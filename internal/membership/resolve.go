package membership

import (
	"fmt"
	"slices"
	"strings"
)

// Self is this machine's member, as its own etcd settings describe it.
type Self struct {
	Name     string
	PeerURLs []string
}

// Known reports whether the settings say anything of the member.
func (s Self) Known() bool { return s.Name != "" || len(s.PeerURLs) > 0 }

// resolve returns the members, of every cluster, that are on the machine that
// any of the words stands for. A word is a machine name, a member name, a hex
// ID or a peer URL. It is an error for them to fit several members of one
// cluster, or one that only might be meant.
func (v *View) resolve(words ...string) ([]*MemberState, *Refusal) {
	var fits []*MemberState
	for _, c := range v.Clusters {
		for _, m := range c.Members {
			if slices.ContainsFunc(words, m.isCalled) {
				fits = append(fits, m.group.members...)
			}
		}
	}
	var members []*MemberState
	for _, c := range v.Clusters {
		candidates := filter(c.Members, func(m *MemberState) bool {
			return slices.Contains(fits, m) || slices.ContainsFunc(words, m.mightBeCalled)
		})
		if len(candidates) > 1 || len(candidates) == 1 && !slices.Contains(fits, candidates[0]) {
			return nil, v.unclearName(words[0], c, candidates)
		}
		members = append(members, candidates...)
	}
	return members, nil
}

func (m *MemberState) isCalled(word string) bool {
	var id MemberID
	switch {
	case word == "":
		return false
	case strings.Contains(word, "://"):
		return hasSocket(m.PeerURLs, word)
	case id.UnmarshalText([]byte(word)) == nil && id == m.ID:
		return true
	}
	return strings.EqualFold(word, m.Name) || strings.ToLower(word) == m.stem() ||
		m.Machine != nil && m.Machine.isCalled(word)
}

func (m *MemberState) mightBeCalled(word string) bool {
	return slices.ContainsFunc(m.suspects, func(s *Machine) bool { return s.isCalled(word) })
}

// namesake refuses members that have this machine's name and none of its peer
// URLs. They may well be those of the machine that replaced it.
func (v *View) namesake(members []*MemberState, name string, peerURLs []string) *Refusal {
	if len(members) == 0 || len(peerURLs) == 0 ||
		slices.ContainsFunc(members, func(m *MemberState) bool { return slices.ContainsFunc(peerURLs, m.isCalled) }) {
		return nil
	}
	m := members[0]
	return m.cluster.refuse(CodeUnclearName, m, "member %s of %s may not be this machine's", m.Label(), m.Ref().Cluster).
		because("It goes by the name %s, but its peer URL is %s and this machine's is %s", name, strings.Join(m.PeerURLs, ","), strings.Join(peerURLs, ",")).
		mend(Remedy{"If another machine has taken the name, there is nothing to leave. If this one has changed its address", []string{v.removal(m)}})
}

// elsewhere refuses to report that there is no member to remove while the one
// that is meant may be in another cluster, at the same addresses.
func (v *View) elsewhere(members []*MemberState) *Refusal {
	if c := find(v.Clusters, (*Cluster).rivalled); c != nil && len(members) == 0 {
		return v.untrusted(c)
	}
	return nil
}

func (v *View) unclearName(word string, c *Cluster, candidates []*MemberState) *Refusal {
	r := &Refusal{
		Outcome: Failed, Code: CodeUnclearName, Cluster: c.Spec.Name,
		Summary: fmt.Sprintf("%q fits %d members of %s", word, len(candidates), c.Spec.Name),
		Remedy:  Remedy{Text: "Name the one that you mean by its ID"},
	}
	if len(candidates) == 1 {
		r.Summary = fmt.Sprintf("it is not clear that %q means member %s of %s", word, candidates[0].ID, c.Spec.Name)
	}
	for _, m := range candidates {
		r.Details = append(r.Details, fmt.Sprintf("%s, at %s: %s", m.ID, strings.Join(m.PeerURLs, ","), m.Label()+" "+m.predicate()))
	}
	return r
}

func (v *View) unknownName(word string) *Refusal {
	r := &Refusal{
		Outcome: Failed, Code: CodeUnknownName,
		Summary: fmt.Sprintf("no member or machine is called %q", word),
		Remedy:  Remedy{"Use a machine name, member name, hex ID or peer URL from", []string{v.Command("status")}},
	}
	for _, c := range v.Clusters {
		r.Details = append(r.Details, fmt.Sprintf("The members of %s are %s", c.Spec.Name, join(c.Members, ", ", (*MemberState).located)))
	}
	return r
}

// Handle is the friendliest word that resolves to m and nothing unrelated.
func (v *View) Handle(m *MemberState) string {
	words := []string{m.stem(), m.Name}
	if m.Machine != nil {
		words[0] = m.Machine.Name
	}
	for _, word := range words {
		members, unclear := v.resolve(word)
		if unclear == nil && !strings.HasPrefix(word, "-") && slices.Equal(members, m.group.members) {
			return word
		}
	}
	return m.ID.String()
}
