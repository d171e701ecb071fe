package kops

import (
	"errors"
	"io/fs"
	"net/netip"
	"slices"
	"strings"
)

// hostEntry is a member's line in /etc/hosts. The managers keep these up to date,
// and members find each other by nothing else.
type hostEntry struct{ cluster, name, address string }

func (h hostEntry) member() string {
	member, _, _ := strings.Cut(h.name, ".")
	return member
}

// managerOf returns the zero manager for a cluster that is not run here.
func (s *site) managerOf(h hostEntry) manager {
	return find(s.managers, func(m manager) bool { return m.cluster == h.cluster })
}

func (s *site) readHosts() ([]hostEntry, error) {
	file, err := s.root.Read("/etc/hosts")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return slices.DeleteFunc(parseHosts(string(file.Data)), func(h hostEntry) bool {
		return !strings.HasSuffix(h.name, s.managerOf(h).domain)
	}), err
}

func parseHosts(text string) []hostEntry {
	var entries []hostEntry
	var block string // the cluster whose manager wrote these lines
	for line := range strings.Lines(strings.ToLower(text)) {
		line, comment, _ := strings.Cut(line, "#")
		if _, key, ok := strings.Cut(comment, "begin host entries managed by etcd-manager["); ok {
			key, _, _ = strings.Cut(key, "]")
			block, _ = splitMemberName(key + "-")
		} else if strings.Contains(comment, "end host entries") {
			block = ""
		}
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		address, err := netip.ParseAddr(fields[0])
		if err != nil {
			continue
		}
		for _, name := range fields[1:] {
			member, _, ok := splitHost(name)
			cluster := block
			if cluster == "" {
				cluster, _ = splitMemberName(member)
			}
			known := slices.ContainsFunc(entries, func(h hostEntry) bool { return h.name == name })
			if ok && cluster != "" && !known && member != "" && !strings.Contains(member, ".") {
				entries = append(entries, hostEntry{cluster, name, address.Unmap().String()})
			}
		}
	}
	return entries
}
