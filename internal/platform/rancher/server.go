package rancher

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/google/shlex"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// server is how a host runs its supervisor.
type server struct {
	Distribution
	service layout.Unit
	// program and flags are the service's command, before and after the word "server".
	// The program is empty if that command is not known.
	program string
	flags   []flag
	// configFile is where config comes from, with the drop-ins beside it.
	configFile string
	config     config
	// unread is what could not be read of the service, which may set any option.
	unread error
}

// flag is one option on a command line, and the words that spell it.
type flag struct {
	name, value string
	words       []string
}

// variables gives, without its prefix, the variable of each option that is read here.
var variables = map[string]string{
	"data-dir": "DATA_DIR", "server": "URL", "datastore-endpoint": "DATASTORE_ENDPOINT",
	"datastore-cafile": "DATASTORE_CAFILE", "datastore-certfile": "DATASTORE_CERTFILE", "datastore-keyfile": "DATASTORE_KEYFILE",
}

// variable is the full name of one of the distribution's variables.
func (p Distribution) variable(name string) string { return strings.ToUpper(string(p)) + "_" + name }

// defaultServer is a server as its installer leaves it.
func (p Distribution) defaultServer() server {
	name := "k3s"
	if p == RKE2 {
		name = "rke2-server"
	}
	return server{Distribution: p, service: layout.Unit{Name: name}, config: config{}}
}

// readServer finds the host's server. Beside an error it returns its best guess.
func (p Distribution) readServer(root layout.Root) (server, error) {
	type reading struct {
		server
		err error
	}
	usual := p.defaultServer().service.Name
	names := []string{usual}
	if p == K3s {
		names = append(names, root.Units("k3s-*")...) // from INSTALL_K3S_NAME
	}
	var found []reading
	for _, name := range names {
		s, err := p.readServerUnit(root, name)
		if s.program != "" || name == usual {
			found = append(found, reading{s, err})
		}
	}
	for _, better := range []func(server) bool{
		func(s server) bool { return s.service.File != "" },
		func(s server) bool { return s.evidence(root) != "" },
		func(s server) bool { return s.service.Enabled(root) },
		func(s server) bool { return s.program != "" },
	} {
		if kept := seq.Filter(found, func(r reading) bool { return better(r.server) }); len(kept) > 0 {
			found = kept
		}
	}
	first := found[0]
	for _, other := range found[1:] {
		if other.dataDir() != first.dataDir() {
			return first.server, fmt.Errorf("both %s and %s run a server, in %s and %s: disable the one that is not in use, or give --endpoints",
				first.service.Name, other.service.Name, first.dataDir(), other.dataDir())
		}
	}
	return first.server, first.err
}

func (p Distribution) readServerUnit(root layout.Root, name string) (server, error) {
	s := p.defaultServer()
	s.service, s.unread = root.ReadUnit(name)
	if s.service.File == "" {
		// Something else starts it. Its usual files, and the operator, may say where it is.
		for _, variable := range []string{p.variable("DATA_DIR"), p.variable("CONFIG_FILE")} {
			s.service.Variables[variable] = layout.Value{Text: os.Getenv(variable), File: "$" + variable}
		}
		s.unread = errors.Join(s.unread, s.service.ReadEnvironment(root,
			"/etc/default/"+name, "/etc/sysconfig/"+name, layout.LocalUnitDir+"/"+name+".service.Variables", fmt.Sprintf("/etc/rancher/%s/%s.env", p, name)))
	}
	s.parseCommand()
	// Unlike any other variable, this one wins over its flag.
	main := cmp.Or(s.service.Variables[p.variable("CONFIG_FILE")].Text, s.option("config").Text, "/etc/rancher/"+string(p)+"/config.yaml")
	if strings.Contains(main, "://") {
		s.unread = errors.Join(s.unread, fmt.Errorf("%s takes its configuration from a URL, which quorate does not fetch", name))
		return s, nil
	}
	s.configFile = s.absolute(main)
	return s, s.config.readFiles(root, s.configFile)
}

// parseCommand finds "PROGRAM server FLAGS", which a wrapper or a shell may start.
func (s *server) parseCommand() {
	words := s.service.Command
	if len(words) == 3 && strings.HasSuffix(words[0], "sh") {
		words, _ = shlex.Split(words[2]) // without words, the command is not known
	}
	program := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(path.Base(word), string(s.Distribution)) })
	if program < 0 {
		return
	}
	verb := slices.Index(words[program:], "server")
	if verb < 0 {
		return
	}
	s.program = words[program]
	for _, word := range words[program+verb+1:] {
		if strings.HasPrefix(word, "-") {
			name, value, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
			s.flags = append(s.flags, flag{longName(name), value, []string{word}})
		} else if n := len(s.flags); n > 0 && len(s.flags[n-1].words) == 1 && !strings.Contains(s.flags[n-1].words[0], "=") {
			s.flags[n-1].value, s.flags[n-1].words = word, append(s.flags[n-1].words, word)
		}
	}
}

// values returns all that is given for an option, with what wins last: the
// command line over the files, and either over the environment.
func (s server) values(name string) []layout.Value {
	values := slices.Clone(s.config[name])
	for _, f := range s.flags {
		if f.name == name {
			values = append(values, layout.Value{Text: f.value, File: s.service.Name + ".service"})
		}
	}
	if variable, has := variables[name]; has && len(values) == 0 {
		if value := s.service.Variables[s.variable(variable)]; value.Text != "" {
			values = append(values, value)
		}
	}
	return values
}

// option returns the value that counts, which is empty if there is none.
func (s server) option(name string) layout.Value {
	if values := s.values(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return layout.Value{}
}

// absolute is a path as the service would find it.
func (s server) absolute(name string) string {
	if name == "" || path.IsAbs(name) {
		return name
	}
	return path.Join("/", s.service.WorkingDir, name)
}

func (s server) dataDir() string {
	return path.Clean(cmp.Or(s.absolute(s.option("data-dir").Text), s.defaultDataDir()))
}

// dir holds the server's state. Agents have no such directory.
func (s server) dir() string { return path.Join(s.dataDir(), "server") }

// evidence is a file which shows that the server has run, or "".
func (s server) evidence(root layout.Root) string {
	return root.First(s.dir()+"/db/etcd", s.dir()+"/db/state.db", s.dir()+"/tls/etcd")
}

// apiPort is where the server serves the Kubernetes API. RKE2 cannot move it.
func (s server) apiPort() int {
	port, _ := strconv.Atoi(s.option("https-listen-port").Text) // k3s would not start with a bad one
	return cmp.Or(port, defaultAPIPort)
}
