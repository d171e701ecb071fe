package membership

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/quorate-etcd/quorate/internal/seq"
)

// Self is this machine's member, as its own etcd settings describe it.
type Self struct {
	Name     string
	PeerURLs []string
}

// Known reports whether the settings say anything of the member.
func (s Self) Known() bool { return s.Name != "" || len(s.PeerURLs) > 0 }

// Resolve returns the members, of every cluster, that are on the machine that any
// of the words stands for. A word is a machine's name, host name or address, or a
// member's name, hex ID or peer URL. If they fit several members of one cluster, or
// one that only might be meant, those are returned as unclear.
func (v *View) Resolve(words ...string) (members, unclear []*MemberState) {
	var fits []*MemberState
	for _, m := range v.Members(func(m *MemberState) bool { return slices.ContainsFunc(words, m.IsCalled) }) {
		fits = append(fits, m.Group.Members...)
	}
	for _, c := range v.Clusters {
		candidates := seq.Filter(c.Members, func(m *MemberState) bool {
			return slices.Contains(fits, m) || slices.ContainsFunc(words, m.mightBeCalled)
		})
		if len(candidates) > 1 || len(candidates) == 1 && !slices.Contains(fits, candidates[0]) {
			return nil, candidates
		}
		members = append(members, candidates...)
	}
	return members, nil
}

// AnyCalled returns every member that is, or might be, on a machine that one of
// the words names.
func (v *View) AnyCalled(words ...string) []*MemberState {
	return v.Members(func(m *MemberState) bool {
		return slices.ContainsFunc(m.Group.Members, func(sibling *MemberState) bool {
			return slices.ContainsFunc(words, sibling.IsCalled) || slices.ContainsFunc(words, sibling.mightBeCalled)
		})
	})
}

// IsCalled reports whether the word stands for the member.
func (m *MemberState) IsCalled(word string) bool {
	var id MemberID
	switch {
	case word == "":
		return false
	case strings.Contains(word, "://"):
		return HasSocket(m.PeerURLs, word)
	case id.UnmarshalText([]byte(word)) == nil && id == m.ID:
		return true
	case m.Cluster.Spec.Naming.ByAddress && m.fitsAnother(word):
		return false // its name may have been that machine's member's
	}
	return strings.EqualFold(word, m.Name) || strings.ToLower(word) == m.stem() ||
		m.Machine != nil && m.Machine.IsCalled(word) || m.isAt(word) && !m.fitsAnother(word)
}

// isAt reports whether the word is a host of the member's URLs or of its machine.
func (m *MemberState) isAt(word string) bool {
	return m.Machine != nil && m.Machine.IsAt(word) || slices.ContainsFunc(slices.Concat(m.PeerURLs, m.ClientURLs), func(url string) bool {
		return !IsLocal(url) && namesHost(word, ParseAddress(url).Host)
	})
}

// fitsAnother reports whether the word also fits a machine that is not the member's.
// Addresses are reused, and so it may mean either.
func (m *MemberState) fitsAnother(word string) bool {
	return slices.ContainsFunc(m.Cluster.View.Machines(), func(other *Machine) bool {
		return other != m.Machine && (other.IsCalled(word) || other.IsAt(word))
	})
}

func (m *MemberState) mightBeCalled(word string) bool {
	return word != "" && strings.EqualFold(word, m.Name) || m.isAt(word) || m.Machine != nil && m.Machine.IsCalled(word) ||
		slices.ContainsFunc(m.Suspects, func(s *Machine) bool { return s.IsCalled(word) || s.IsAt(word) })
}

// Resembling returns a member that an unknown word may be meant for: by its address,
// with or without a domain or a hyphen, or in a list that the shell did not split.
func (v *View) Resembling(word string) *MemberState {
	// People leave these out or mistype them. Between two numbers they carry meaning.
	separator := regexp.MustCompile(`(\pL)[-_]`)
	spelling := func(name string) string { return separator.ReplaceAllString(canonicalHost(name), "$1") + "." }
	alike := func(a, b string) bool {
		a, b = spelling(a), spelling(b)
		return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
	}
	parts := strings.FieldsFunc(word, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, c := range v.Clusters {
		for _, m := range c.Members {
			names := []string{m.Name, m.PeerHost()}
			if m.Machine != nil {
				names = slices.Concat(names, []string{m.Machine.Name}, m.Machine.Aliases, m.Machine.Addresses)
			}
			for _, part := range parts {
				part = part[strings.LastIndex(part, "/")+1:] // kubectl writes node/NAME
				if slices.ContainsFunc(names, func(name string) bool { return alike(name, part) }) {
					return m
				}
			}
		}
	}
	return nil
}

// Handle is the friendliest word that resolves to the member and nothing unrelated.
func (m *MemberState) Handle() string {
	words := []string{m.stem(), m.Name}
	if m.Machine != nil {
		words[0] = m.Machine.Name
	}
	for _, word := range words {
		if members, _ := m.Cluster.View.Resolve(word); !strings.HasPrefix(word, "-") && slices.Equal(members, m.Group.Members) {
			return word
		}
	}
	return m.ID.String()
}
