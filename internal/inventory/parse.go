package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// The file as it is written. Numbers are read as text, so that 010 is not octal.
// A pointer tells a field that is left out from one that is empty.
type (
	fileSpec struct {
		APIVersion         string `yaml:"apiVersion"`
		Kind               string
		Clusters, Machines []yaml.Node
		Hooks, SSH         yaml.Node
	}
	clusterSpec struct {
		Name       string
		ID         *string
		Endpoints  []string
		TLS        yaml.Node
		ClientPort *string `yaml:"clientPort"`
		PeerPort   *string `yaml:"peerPort"`
		MemberName string  `yaml:"memberName"`
		DataDir    *string `yaml:"dataDir"`
	}
	machineSpec struct {
		Name, Zone     string
		Address, State *string
		Ports          map[string]yaml.Node
		SSHHost        *string `yaml:"sshHost"`
	}
	portsSpec struct{ Client, Peer *string }
	hooksSpec struct {
		Start, Stop []string
		KeepsData   *string `yaml:"keepsData"`
	}
	sshSpec struct {
		User string
		Args []string
	}
)

// Parse checks an inventory file, whose relative paths start from dir. Its errors
// give the file, the line and the cause.
func Parse(file document.File, dir string) (*File, error) {
	docs, err := file.YAML()
	switch {
	case err != nil:
		return nil, err
	case len(docs) == 0:
		return nil, file.Errorf(nil, "the file is empty; list every machine that should hold a member")
	case len(docs) > 1:
		return nil, file.Errorf(docs[1], "a second document; an inventory must have only one")
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, fmt.Errorf("finding the inventory's folder: %w", err)
	}
	p := &parser{file: file, dir: dir}
	inv := p.inventory(docs[0])
	if p.err != nil {
		return nil, p.err
	}
	return inv, nil
}

func (p *parser) inventory(n *yaml.Node) *File {
	spec := decode[fileSpec](p, n)
	if spec.APIVersion != APIVersion {
		p.check(n, "apiVersion", fmt.Errorf("it must be %s, not %q", APIVersion, spec.APIVersion))
	} else if spec.Kind != Kind {
		p.check(n, "kind", fmt.Errorf("it must be %s, not %q", Kind, spec.Kind))
	}
	inv := &File{Hooks: p.hooks(n, &spec.Hooks), SSH: p.ssh(&spec.SSH)}

	clusters := p.names(spec.Clusters, "cluster")
	for _, item := range spec.Clusters {
		inv.Clusters = append(inv.Clusters, p.cluster(&item))
		p.checkDataDir(&item, inv)
	}
	if len(clusters) == 0 {
		clusters = []string{membership.MainCluster}
	}
	for _, item := range spec.Machines {
		inv.Machines = append(inv.Machines, p.machine(&item, clusters))
	}
	if len(p.names(spec.Machines, "machine")) == 0 {
		p.check(n, "machines", errors.New("no machines are listed; list every machine that should hold a member"))
	}
	return inv
}

// names checks the names of a list's entries, and returns them.
func (p *parser) names(entries []yaml.Node, kind string) (names []string) {
	lines := map[string]int{}
	for _, n := range entries {
		name := document.Text(&n, "name")
		if name == "" {
			p.fail(&n, "the %s's name is missing", kind)
		} else if line, seen := lines[strings.ToLower(name)]; seen {
			p.fail(&n, "duplicate %s %q, first listed on line %d", kind, name, line)
		}
		p.check(&n, "name", CheckName(name))
		names, lines[strings.ToLower(name)] = append(names, name), n.Line
	}
	return names
}

func (p *parser) cluster(n *yaml.Node) Cluster {
	spec := decode[clusterSpec](p, n)
	c := Cluster{Name: spec.Name, Endpoints: spec.Endpoints, ClientPort: p.port(n, "clientPort", spec.ClientPort), PeerPort: p.port(n, "peerPort", spec.PeerPort)}
	if spec.ID != nil {
		p.check(n, "id", c.ID.UnmarshalText([]byte(*spec.ID)))
		if c.ID == 0 {
			p.check(n, "id", fmt.Errorf("no cluster has the ID %q; leave the field out to accept any", *spec.ID))
		}
	}
	for _, endpoint := range c.Endpoints {
		_, err := ParseURL(endpoint, "https")
		p.check(n, "endpoints", err)
	}

	files := decode[TLS](p, &spec.TLS)
	c.TLS = TLS{p.path(&spec.TLS, "cacert", files.CACert), p.path(&spec.TLS, "cert", files.Cert), p.path(&spec.TLS, "key", files.Key)}
	if (c.TLS.Cert == "") != (c.TLS.Key == "") {
		p.check(n, "tls", errors.New("cert and key go together"))
	}

	prefix, suffix, found := strings.Cut(cmp.Or(spec.MemberName, "{name}"), "{name}")
	if !found || CheckName(prefix+"x"+suffix) != nil {
		p.check(n, "memberName", fmt.Errorf("%q must be a name that holds {name} once", spec.MemberName))
	}
	c.Naming = membership.Naming{Prefix: prefix, Suffix: suffix}
	if spec.DataDir != nil {
		c.DataDir = path.Clean(*spec.DataDir)
	}
	return c
}

func (p *parser) machine(n *yaml.Node, clusters []string) Machine {
	spec := decode[machineSpec](p, n)
	m := Machine{Machine: membership.Machine{Name: spec.Name, Zone: spec.Zone, State: membership.Present}}
	if spec.Address != nil {
		host, err := ParseHost(*spec.Address)
		p.check(n, "address", err)
		m.Addresses = []string{host}
	}
	if spec.SSHHost != nil {
		m.SSHHost = *spec.SSHHost
		p.check(n, "sshHost", CheckSSHWord(m.SSHHost))
	}
	if spec.State != nil {
		if m.State = membership.MachineState(*spec.State); m.State != membership.Present && m.State != membership.Leaving {
			p.check(n, "state", fmt.Errorf("%q is neither present nor leaving", m.State))
		}
	}
	for cluster, entry := range document.Fields(document.Field(n, "ports")) {
		if !slices.Contains(clusters, cluster.Value) {
			p.fail(cluster, "ports: unknown cluster %q; the clusters are %s", cluster.Value, strings.Join(clusters, ", "))
		}
		if document.Field(entry) == nil {
			continue
		}
		pair := decode[portsSpec](p, entry)
		if pair.Client == nil || pair.Peer == nil || spec.Address == nil {
			p.fail(entry, "a machine with its own ports needs client, peer and an address")
		}
		if m.Ports == nil {
			m.Ports = map[string]Ports{}
		}
		m.Ports[cluster.Value] = Ports{p.port(entry, "client", pair.Client), p.port(entry, "peer", pair.Peer)}
	}
	return m
}

func (p *parser) port(n *yaml.Node, field string, text *string) int {
	if text == nil {
		return 0
	}
	port, err := parsePort(*text)
	p.check(n, field, err)
	return port
}

// path resolves the name of a file that must be readable.
func (p *parser) path(n *yaml.Node, field, path string) string {
	if path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.dir, path)
	}
	file, err := os.Open(path)
	if err == nil {
		err = file.Close()
	}
	p.check(n, field, err)
	return path
}
