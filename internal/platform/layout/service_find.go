package layout

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"
)

// settingsFiles are where packages and installers keep etcd's settings.
var settingsFiles = []string{
	"/etc/default/etcd", "/etc/etcd/etcd.conf", "/etc/etcd/etcd.env", "/etc/etcd.env",
	"/etc/etcd/etcd.conf.yml", "/etc/etcd/etcd.conf.yaml", "/etc/etcd/etcd.yml", "/etc/etcd/etcd.yaml",
}

// services collects those that have settings, and what could not be read.
type services struct {
	found  []EtcdService
	unread error
}

func (all *services) add(s EtcdService, err error) {
	if all.unread = errors.Join(all.unread, err); err == nil && (len(s.Settings) > 0 || s.PID != 0) {
		all.found = append(all.found, s)
	}
}

// RunningEtcds returns the etcd servers that run on the host. One in a Pod with a
// network of its own is some workload's, and is left out.
func (r Root) RunningEtcds() ([]EtcdService, error) {
	var all services
	for _, p := range r.Processes("etcd") {
		command, _ := p.CmdLine() // reading its settings says why not
		if !r.OnOurNetwork(p) || len(command) > 1 && !strings.HasPrefix(command[1], "-") {
			continue // a gateway or a proxy, if it has a subcommand
		}
		s := EtcdService{Root: r, PID: p.PID}
		s.Unit.WorkingDir, _ = p.Cwd() // only a relative path needs it
		var err error
		if s.Settings, err = s.files().ProcessSettings(p); !errors.Is(err, syscall.ESRCH) && r.Has(s.proc()) {
			all.add(s, err)
		}
	}
	return all.found, all.unread
}

func (s EtcdService) proc() string { return fmt.Sprintf("/proc/%d", s.PID) }

// files is the file system that the service sees, which in a container is not the host's.
func (s EtcdService) files() Root {
	if s.PID == 0 || s.Root != "" || s.Root.Holds("/", s.proc()+"/root") {
		return s.Root
	}
	return Root(s.proc() + "/root")
}

// hostPath is a path by which the host reaches one of the service's files.
func (s EtcdService) hostPath(file string) string {
	file = s.Absolute(file)
	if inside := s.files().Path(file); file != "" && s.files() != s.Root && !s.Root.Holds(file, inside) {
		return inside
	}
	return file
}

// EtcdUnits returns the systemd services that run an etcd server.
func (r Root) EtcdUnits() ([]EtcdService, error) {
	var all services
	for _, name := range r.Units("etcd*") {
		all.add(r.ReadEtcdUnit(name))
	}
	return all.found, all.unread
}

// EtcdSettingsFiles returns those of the usual files that set anything.
func (r Root) EtcdSettingsFiles() ([]EtcdService, error) {
	var all services
	for _, name := range settingsFiles {
		if s, err := r.ReadEtcdSettingsFile(name); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			all.add(s, err)
		}
	}
	return all.found, all.unread
}

// ReadEtcdSettingsFile reads a file of variables, or a configuration file.
func (r Root) ReadEtcdSettingsFile(hostPath string) (EtcdService, error) {
	s := EtcdService{Root: r, EnvFile: hostPath}
	file, err := r.Read(hostPath)
	if err != nil {
		return s, err
	}
	s.Settings = ReadEnvironmentFile(file)
	if config, err := ReadEtcdConfig(file); strings.HasPrefix(path.Ext(hostPath), ".y") || err == nil && len(s.Settings) == 0 {
		s.Settings, s.ConfigFile, s.EnvFile = config, hostPath, ""
		return s, err
	}
	return s, nil
}

// Source says where the settings were found.
func (s EtcdService) Source() string {
	if s.PID != 0 {
		return fmt.Sprintf("the running etcd, process %d", s.PID)
	}
	return s.Root.Path(cmp.Or(s.Unit.File, s.ConfigFile, s.EnvFile))
}
