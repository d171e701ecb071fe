package platform

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// etcdService is an etcd that a package or an installer has set up on a host.
type etcdService struct {
	root layout.Root
	// unit has no name where there is only a settings file.
	unit     layout.Unit
	settings layout.Settings
	// flags are the settings that come from the command line.
	flags layout.Settings
	// configFile, if set, holds every setting. Otherwise a variable at the end of
	// envFile, if that is set, counts for whatever is no flag.
	configFile, envFile string
}

// etcdServices reads a host's etcd units, or without any its settings files.
func etcdServices(root layout.Root) (services []etcdService, err error) {
	add := func(s etcdService, readErr error) {
		if err = errors.Join(err, readErr); readErr == nil && len(s.settings) > 0 {
			services = append(services, s)
		}
	}
	for _, name := range root.Units("etcd*") {
		add(readEtcdUnit(root, name))
	}
	if len(services) > 0 || err != nil {
		return services, err
	}
	for _, name := range settingsFiles {
		if !root.Has(name) {
			continue
		}
		s := etcdService{root: root, envFile: name}
		if ext := path.Ext(name); ext == ".yml" || ext == ".yaml" {
			s.configFile, s.envFile = name, ""
		}
		var readErr error
		// Whatever starts etcd may choose the directory, if this file does not.
		if s.settings, readErr = readSettings(root, name); readErr != nil || path.IsAbs(s.settings["data-dir"]) {
			add(s, readErr)
		}
	}
	return services, err
}

// readEtcdUnit returns no settings for a unit that does not run an etcd server,
// such as a backup job or a proxy.
func readEtcdUnit(root layout.Root, name string) (etcdService, error) {
	u, err := root.ReadUnit(name)
	s := etcdService{root: root, unit: u, settings: layout.Settings{}, flags: layout.Settings{}}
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
			s.settings.SetVariable(variable, value.Text)
		}
	}
	s.flags.SetFlags(command[at:])
	s.settings.SetFlags(command[at:])
	if n := len(u.EnvironmentFiles); n > 0 {
		s.envFile = u.EnvironmentFiles[n-1]
	}
	if config := s.settings["config-file"]; config != "" {
		s.configFile = s.absolute(config)
		file, err := root.Read(s.configFile)
		if err != nil {
			return s, err
		}
		s.settings, err = layout.ReadEtcdConfig(file)
		return s, err
	}
	return s, nil
}

// withScript returns a unit's command, with the script of a shell's -c split into words.
func withScript(u layout.Unit) []string {
	at := slices.Index(u.Command, "-c") + 1
	if at == 0 || at == len(u.Command) {
		return u.Command
	}
	script := os.Expand(u.Command[at], func(name string) string { return u.Variables[name].Text })
	return slices.Concat(u.Command[:at], layout.Words(script), u.Command[at+1:])
}

// absolute resolves a path as the service does.
func (s etcdService) absolute(file string) string {
	if file == "" {
		return ""
	}
	if path.IsAbs(file) {
		return path.Clean(file)
	}
	return path.Join("/", s.unit.WorkingDir, file)
}

func (s etcdService) name() string { return cmp.Or(s.settings["name"], "default") }

func (s etcdService) dataDir() string {
	return s.absolute(cmp.Or(s.settings["data-dir"], s.name()+".etcd"))
}

// peer is where the service tells its peers to find it.
func (s etcdService) peer() layout.Endpoint {
	first, _, _ := strings.Cut(cmp.Or(s.settings["initial-advertise-peer-urls"], "http://localhost:2380"), ",")
	peer, _ := layout.ParseEndpoint(strings.TrimSpace(first))
	return peer
}

// serviceFor picks the service that is to run a recovered directory: the one whose
// data was the source, or else the only one at that peer port. A host can run
// several clusters, and one must not be given another's data.
func serviceFor(services []etcdService, r layout.Recovered) (etcdService, bool) {
	for _, fits := range []func(etcdService) bool{
		func(s etcdService) bool { return s.root.Holds(s.dataDir(), r.SourceDir) },
		func(s etcdService) bool { return s.peer().Port == r.Peer().Port },
	} {
		if found := seq.Filter(services, fits); len(found) == 1 {
			return found[0], true
		}
	}
	return etcdService{}, false
}

// owner is the service's user as chown takes it here, or "" for root.
func (s etcdService) owner() string {
	user := s.unit.User
	if user == "" || user == "root" {
		return ""
	}
	if s.root != "" { // whose user names are not this machine's
		passwd, _ := s.root.Read("/etc/passwd") // without it, chown says what is wrong
		for line := range strings.Lines(string(passwd.Data)) {
			if fields := strings.Split(line, ":"); len(fields) > 3 && fields[0] == user {
				return fields[2] + ":" + fields[3]
			}
		}
	}
	if strings.Trim(user, "0123456789") == "" {
		return user
	}
	return user + ":"
}
