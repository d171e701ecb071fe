package layout

import (
	"slices"

	"github.com/prometheus/procfs"
)

// Processes lists the host's processes that have one of the names. A host without
// /proc, such as macOS, has none.
func (r Root) Processes(names ...string) procfs.Procs {
	proc, err := procfs.NewFS(r.Path("/proc"))
	if err != nil {
		return nil
	}
	all, _ := proc.AllProcs() // callers have other places to look
	return slices.DeleteFunc(all, func(p procfs.Proc) bool {
		name, _ := p.Comm() // a process may end at any point
		return !slices.Contains(names, name)
	})
}

// OnOurNetwork reports whether a process is in quorate's network namespace. A
// namespace that cannot be read matches only another that cannot be read.
func (r Root) OnOurNetwork(p procfs.Proc) bool {
	var ours procfs.Namespaces
	if proc, err := procfs.NewFS(r.Path("/proc")); err == nil {
		if self, err := proc.Self(); err == nil {
			ours, _ = self.Namespaces()
		}
	}
	theirs, _ := p.Namespaces()
	return ours["net"] == theirs["net"]
}
