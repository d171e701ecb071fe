package kops

import (
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/seq"
)

const (
	podsDir = "/var/lib/kubelet/pods"

	// etcd-manager rewrites its hosts file in place, so a read that catches it half
	// written is repeated.
	rereads     = 5
	rereadPause = 10 * time.Millisecond
)

// hostEntry is a member's line in a hosts file. Each manager keeps one inside its
// Pod, and members' names resolve nowhere else: not in DNS, and not on the host.
type hostEntry struct{ cluster, name, address string }

func (h hostEntry) member() string {
	member, _, _ := strings.Cut(h.name, ".")
	return member
}

// managerOf returns the zero manager for a cluster that is not run here.
func (s *site) managerOf(h hostEntry) manager {
	return find(s.managers, func(m manager) bool { return m.cluster == h.cluster })
}

// readHosts returns the members' addresses as they are now. A file that cannot be
// read gives none, and a member whose name does not resolve is never taken for dead.
func (s *site) readHosts() []hostEntry {
	systemFile := s.root.Path("/etc/hosts")
	paths := []string{systemFile}
	if s.onHost {
		paths = slices.Concat(s.processHostsFiles(), s.podHostsFiles(), paths)
	}
	var entries, byHand []hostEntry
	for _, path := range newestFirst(paths) {
		file := readHostsFile(path)
		// A Pod that has been replaced leaves its file behind for a while, so each
		// cluster's entries come from one file only.
		entries = append(entries, slices.DeleteFunc(file.managed, func(h hostEntry) bool {
			return !s.owns(h) || hasCluster(entries, h.cluster)
		})...)
		if path == systemFile {
			byHand = file.other
		}
	}
	for _, h := range byHand {
		if s.owns(h) && !hasName(entries, h.name) {
			entries = append(entries, h)
		}
	}
	return entries
}

// owns reports whether the entry is of this kops cluster.
func (s *site) owns(h hostEntry) bool { return strings.HasSuffix(h.name, s.managerOf(h).domain) }

func hasCluster(entries []hostEntry, cluster string) bool {
	return slices.ContainsFunc(entries, func(h hostEntry) bool { return h.cluster == cluster })
}

func hasName(entries []hostEntry, name string) bool {
	return slices.ContainsFunc(entries, func(h hostEntry) bool { return h.name == name })
}

// podHostsFiles returns the hosts file of every Pod. Only its text shows which is a
// manager's: a static Pod's folder is named after a UID that the API does not have.
func (s *site) podHostsFiles() []string {
	pods, _ := os.ReadDir(s.root.Path(podsDir)) // the processes may tell instead
	return seq.Map(pods, func(pod os.DirEntry) string { return s.root.Path(path.Join(podsDir, pod.Name(), "etc-hosts")) })
}

// processHostsFiles returns the file as each manager and each etcd sees it. Older
// kubelets give a Pod no file of theirs until it has an IP.
func (s *site) processHostsFiles() []string {
	var paths []string
	for _, process := range s.root.Processes("etcd-manager", "etcd") {
		// Only the kernel can follow the link named root.
		paths = append(paths, fmt.Sprintf("%s/%d/root/etc/hosts", s.root.Path("/proc"), process.PID))
	}
	return paths
}

// newestFirst keeps the paths that are regular files.
func newestFirst(paths []string) []string {
	infos := map[string]fs.FileInfo{}
	var files []string
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			infos[path], files = info, append(files, path)
		}
	}
	slices.SortStableFunc(files, func(a, b string) int { return infos[b].ModTime().Compare(infos[a].ModTime()) })
	return files
}

// hostsFile is what one file says of members.
type hostsFile struct {
	// managed are the entries between a manager's markers, and other the rest.
	managed, other []hostEntry
	// partial is set if the file is empty, or ends between the markers.
	partial bool
}

func readHostsFile(path string) hostsFile {
	for attempt := 0; ; attempt++ {
		text, err := document.Read(path, nil)
		if err != nil {
			return hostsFile{}
		}
		if file := parseHosts(string(text.Data)); !file.partial || attempt == rereads {
			return file
		}
		time.Sleep(rereadPause)
	}
}

func parseHosts(text string) hostsFile {
	var file hostsFile
	var block string // the cluster whose manager wrote these lines
	for line := range strings.Lines(strings.ToLower(text)) {
		whole := strings.HasSuffix(line, "\n")
		line, comment, _ := strings.Cut(line, "#")
		if _, key, ok := strings.Cut(comment, "begin host entries managed by etcd-manager["); ok {
			key, _, _ = strings.Cut(key, "]")
			block, _ = splitMemberName(key + "-")
		} else if strings.Contains(comment, "end host entries") {
			block = ""
		}
		switch {
		case block == "":
			file.other = appendEntries(file.other, "", line)
		case whole:
			file.managed = appendEntries(file.managed, block, line)
		}
	}
	file.partial = text == "" || block != ""
	return file
}

// appendEntries adds the members that a line names for the first time. Without a
// cluster, each one's name has to tell.
func appendEntries(entries []hostEntry, cluster, line string) []hostEntry {
	fields := strings.Fields(line)
	if len(fields) < 2 {
		return entries
	}
	address, err := netip.ParseAddr(fields[0])
	if err != nil {
		return entries
	}
	for _, name := range fields[1:] {
		member, _, ok := splitHost(name)
		h := hostEntry{cluster, name, address.Unmap().String()}
		if cluster == "" {
			h.cluster, _ = splitMemberName(member)
		}
		if ok && h.cluster != "" && member != "" && !strings.Contains(member, ".") && !hasName(entries, name) {
			entries = append(entries, h)
		}
	}
	return entries
}
