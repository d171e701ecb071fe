package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// Parse checks an inventory file, whose relative paths start from dir. Its errors
// give the file, the line, the field and the cause.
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
	inv := p.inventory(value{docs[0], ""})
	if p.err != nil {
		return nil, p.err
	}
	return inv, nil
}

func (p *parser) inventory(root value) *File {
	fields := p.mapping(root, "apiVersion", "kind", "clusters", "machines", "hooks")
	p.constant(root, fields, "apiVersion", APIVersion)
	p.constant(root, fields, "kind", Kind)

	inv := &File{}
	var clusterNames []string
	for _, item := range p.list(fields["clusters"]) {
		c := p.cluster(item)
		if slices.ContainsFunc(clusterNames, func(name string) bool { return strings.EqualFold(name, c.Name) }) {
			p.fail(item, "duplicate cluster %q", c.Name)
		}
		inv.Clusters, clusterNames = append(inv.Clusters, c), append(clusterNames, c.Name)
	}
	if len(clusterNames) == 0 {
		clusterNames = []string{membership.MainCluster}
	}

	lines := map[string]int{}
	for _, item := range p.list(fields["machines"]) {
		m := p.machine(item, clusterNames)
		if line, seen := lines[strings.ToLower(m.Name)]; seen {
			p.fail(item, "duplicate machine %q, first listed on line %d", m.Name, line)
		}
		lines[strings.ToLower(m.Name)] = item.node.Line
		inv.Machines = append(inv.Machines, m)
	}
	if len(inv.Machines) == 0 {
		p.fail(value{root.node, "machines"}, "no machines are listed; list every machine that should hold a member")
	}

	hooks := p.mapping(fields["hooks"], "start", "stop")
	inv.Hooks = Hooks{Dir: p.dir, Start: p.command(hooks["start"]), Stop: p.command(hooks["stop"])}
	return inv
}

func (p *parser) cluster(v value) Cluster {
	fields := p.mapping(v, "name", "id", "endpoints", "tls", "clientPort", "peerPort", "memberName")
	c := Cluster{Name: p.name(v, fields), ClientPort: p.port(fields["clientPort"]), PeerPort: p.port(fields["peerPort"])}
	p.check(fields["id"], c.ID.UnmarshalText([]byte(p.text(fields["id"]))))
	if id, given := fields["id"]; given && c.ID == 0 {
		p.fail(id, "no cluster has the ID %q; leave the field out to accept any", p.text(id))
	}
	for _, item := range p.list(fields["endpoints"]) {
		_, err := ParseURL(p.text(item), "https")
		p.check(item, err)
		c.Endpoints = append(c.Endpoints, p.text(item))
	}

	files := p.mapping(fields["tls"], "cacert", "cert", "key")
	c.TLS = TLS{p.path(files["cacert"]), p.path(files["cert"]), p.path(files["key"])}
	if (c.TLS.Cert == "") != (c.TLS.Key == "") {
		p.fail(fields["tls"], "cert and key go together")
	}

	if template := p.text(fields["memberName"]); template != "" {
		prefix, suffix, found := strings.Cut(template, "{name}")
		if !found || CheckName(prefix+"x"+suffix) != nil {
			p.fail(fields["memberName"], "%q must be a name that holds {name} once", template)
		}
		c.Naming = membership.Naming{Prefix: prefix, Suffix: suffix}
	}
	return c
}

func (p *parser) machine(v value, clusters []string) Machine {
	fields := p.mapping(v, "name", "address", "zone", "state", "ports")
	m := Machine{Machine: membership.Machine{Name: p.name(v, fields), Zone: p.text(fields["zone"]), State: membership.Present}}
	if address, given := fields["address"]; given {
		host, err := ParseHost(p.text(address))
		p.check(address, err)
		m.Addresses = []string{host}
	}
	if state, given := fields["state"]; given {
		m.State = membership.MachineState(p.text(state))
		if m.State != membership.Present && m.State != membership.Leaving {
			p.fail(state, "%q is neither present nor leaving", m.State)
		}
	}

	byCluster := p.mapping(fields["ports"], clusters...)
	for _, cluster := range clusters {
		entry, given := byCluster[cluster]
		if !given {
			continue
		}
		pair := p.mapping(entry, "client", "peer")
		ports := Ports{p.port(pair["client"]), p.port(pair["peer"])}
		if ports.Client == 0 || ports.Peer == 0 || len(m.Addresses) == 0 {
			p.fail(entry, "a machine with its own ports needs client, peer and an address")
		}
		if m.Ports == nil {
			m.Ports = map[string]Ports{}
		}
		m.Ports[cluster] = ports
	}
	return m
}

func (p *parser) name(parent value, fields map[string]value) string {
	v, given := fields["name"]
	if !given {
		p.fail(parent, "name is missing")
	}
	p.check(v, CheckName(p.text(v)))
	return p.text(v)
}

func (p *parser) constant(parent value, fields map[string]value, key, want string) {
	if v, given := fields[key]; !given {
		p.fail(parent, "%s is missing; it must be %s", key, want)
	} else if got := p.text(v); got != want {
		p.fail(v, "%q is not known; it must be %s", got, want)
	}
}

func (p *parser) port(v value) int {
	if v.node == nil {
		return 0
	}
	port, err := parsePort(p.text(v))
	p.check(v, err)
	return port
}

// path resolves the name of a file that must be readable.
func (p *parser) path(v value) string {
	path := p.text(v)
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
	p.check(v, err)
	return path
}

// command reads an argument list.
func (p *parser) command(v value) []string {
	if v.node != nil && v.node.Kind == yaml.ScalarNode {
		p.fail(v, "a hook is a list of arguments, such as [./start-etcd]; it is run without a shell")
	}
	var args []string
	for _, item := range p.list(v) {
		args = append(args, p.text(item))
	}
	if len(args) > 0 && args[0] == "" {
		p.fail(v, "the program's name is empty")
	}
	return args
}
