package layout

import (
	"path"
	"slices"
	"strings"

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

// ProcessSettings returns what a running etcd was started with. r is the file system
// in which it finds its configuration file.
func (r Root) ProcessSettings(process procfs.Proc) (Settings, error) {
	environ, err := process.Environ()
	if err != nil {
		return nil, err
	}
	command, err := process.CmdLine()
	if err != nil {
		return nil, err
	}
	settings := Settings{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		settings.SetVariable(name, value)
	}
	settings.SetFlags(command)
	config := settings["config-file"]
	if config == "" {
		return settings, nil
	}
	if !path.IsAbs(config) {
		cwd, err := process.Cwd()
		if err != nil {
			return nil, err
		}
		config = path.Join("/", cwd, config)
	}
	file, err := r.Read(config)
	if err != nil {
		return nil, err
	}
	return ReadEtcdConfig(file)
}
