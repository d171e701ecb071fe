package layout

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

// EtcdService is an etcd that a package or an installer has set up on a host.
type EtcdService struct {
	Root Root
	// PID is set if the settings are those of a running process.
	PID int
	// Unit has no name for a process, or where there is only a settings file.
	Unit     Unit
	Settings Settings
	// Flags are the settings that come from the command line.
	Flags Settings
	// ConfigFile, if set, holds every setting. Otherwise a variable at the end of
	// EnvFile, if that is set, counts for whatever is no flag.
	ConfigFile, EnvFile string
}

// ReadEtcdUnit returns no settings for a unit that does not run an etcd server,
// such as a backup job or a proxy.
func (r Root) ReadEtcdUnit(name string) (EtcdService, error) {
	u, err := r.ReadUnit(name)
	s := EtcdService{Root: r, Unit: u, Settings: Settings{}, Flags: Settings{}}
	if u.Masked {
		return s, nil
	}
	command := withScript(u)
	if err == nil && slices.Contains(command, "run") {
		err = fmt.Errorf("%s may run etcd in a container, whose mounts quorate does not read", u.CommandFile)
	}
	// kubespray may start etcd through a script that is named after the unit.
	wrapped := u.Variables["ETCD_INITIAL_ADVERTISE_PEER_URLS"].Text != ""
	at := slices.IndexFunc(command, func(word string) bool { return path.Base(word) == "etcd" || wrapped && path.Base(word) == name })
	if err != nil || at < 0 || at+1 < len(command) && !strings.HasPrefix(command[at+1], "-") {
		return s, err
	}
	for variable, value := range u.Variables {
		if value.Text != "" {
			s.Settings.SetVariable(variable, value.Text)
		}
	}
	s.Flags.SetFlags(command[at:])
	s.Settings.SetFlags(command[at:])
	if n := len(u.EnvironmentFiles); n > 0 {
		s.EnvFile = u.EnvironmentFiles[n-1]
	}
	if config := s.Settings["config-file"]; config != "" {
		s.ConfigFile = s.Absolute(config)
		file, err := r.Read(s.ConfigFile)
		if err != nil {
			return s, err
		}
		s.Settings, err = ReadEtcdConfig(file)
		return s, err
	}
	return s, nil
}

// withScript returns a unit's command, with the script of a shell's -c split into words.
func withScript(u Unit) []string {
	at := slices.Index(u.Command, "-c") + 1
	if at == 0 || at == len(u.Command) {
		return u.Command
	}
	script := os.Expand(u.Command[at], func(name string) string { return u.Variables[name].Text })
	return slices.Concat(u.Command[:at], Words(script), u.Command[at+1:])
}

// Absolute resolves a path as the service does.
func (s EtcdService) Absolute(file string) string {
	if file == "" {
		return ""
	}
	if path.IsAbs(file) {
		return path.Clean(file)
	}
	return path.Join("/", s.Unit.WorkingDir, file)
}

// DataDir is where the service keeps its data.
func (s EtcdService) DataDir() string { return s.Absolute(s.Settings.DataDir()) }
