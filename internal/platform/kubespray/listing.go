package kubespray

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// group holds etcd's hosts.
const group = "etcd"

// addressVariables give a host's addresses. kubespray advertises the first that is set.
var addressVariables = []string{"etcd_access_address", "access_ip", "ip", "access_ip6", "ip6"}

// Listing is what ansible-inventory --list says of etcd's hosts.
type Listing struct {
	Machines []membership.Machine
	// Events is set if the variables ask for an events cluster.
	Events bool
	// Unplaced names the hosts whose address only a fact or a template gives.
	Unplaced []string
}

// List runs ansible-inventory on those sources.
func List(ctx context.Context, sources []string) (document.File, error) {
	cmd := exec.CommandContext(ctx, "ansible-inventory", "--list")
	for _, source := range sources {
		cmd.Args = append(cmd.Args, "--inventory="+source)
	}
	// Ansible would only warn, and the hosts of that source would look unwanted.
	cmd.Env = append(os.Environ(), "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=true", "ANSIBLE_INVENTORY_UNPARSED_FAILED=true", "ANSIBLE_INVENTORY_EXPORT=false")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return document.File{}, fmt.Errorf("running ansible-inventory: %s", cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	return document.File{Name: "the inventory " + strings.Join(sources, ", "), Data: out}, nil
}

// Recognize reports whether a file is Ansible's: a listing, or an inventory in YAML.
func Recognize(file document.File) bool {
	roots, err := file.YAML()
	return err == nil && len(roots) > 0 && document.Field(roots[0], "apiVersion") == nil &&
		(document.Field(roots[0], "_meta") != nil || document.Field(roots[0], "all") != nil)
}

// Parse reads the output of ansible-inventory --list.
func Parse(file document.File) (*Listing, error) {
	roots, err := file.YAML()
	if err != nil {
		return nil, err
	}
	if len(roots) != 1 || document.Field(roots[0], "_meta") == nil {
		return nil, file.Errorf(nil, "not the output of ansible-inventory --list. To have Ansible read an inventory, pass it as --ansible-inventory")
	}
	names := hostsOf(roots[0], group, map[string]bool{})
	if len(names) == 0 {
		return nil, file.Errorf(nil, "group %s has no hosts", group)
	}
	l := &Listing{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if err := l.add(name, document.Field(roots[0], "_meta", "hostvars", name)); err != nil {
			return nil, file.Errorf(nil, "host %q: %w", name, err)
		}
	}
	return l, nil
}

// hostsOf gathers a group's hosts, and those of the groups below it.
func hostsOf(root *yaml.Node, name string, seen map[string]bool) (hosts []string) {
	if seen[name] {
		return nil
	}
	seen[name] = true
	for _, host := range document.Items(root, name, "hosts") {
		hosts = append(hosts, text(host))
	}
	for _, child := range document.Items(root, name, "children") {
		hosts = append(hosts, hostsOf(root, text(child), seen)...)
	}
	return hosts
}

// text returns a value, which Ansible wraps if it came from a plugin.
func text(n *yaml.Node, path ...string) string {
	n = document.Field(n, path...)
	return strings.TrimSpace(cmp.Or(document.Text(n), document.Text(n, "__ansible_unsafe")))
}

// literal is text, less a template, which a listing leaves unrendered.
func literal(n *yaml.Node, path ...string) string {
	if value := text(n, path...); !strings.Contains(value, "{{") && !strings.Contains(value, "{%") {
		return value
	}
	return ""
}

func (l *Listing) add(name string, vars *yaml.Node) error {
	if err := inventory.CheckName(name); err != nil {
		return err
	}
	if literal(vars, "etcd_deployment_type") == "kubeadm" {
		return errors.New("its etcd_deployment_type is kubeadm, so the Nodes are the machines. Leave out the Ansible inventory")
	}
	for _, variable := range []string{"etcd_events_cluster_enabled", "etcd_events_cluster_setup"} {
		l.Events = l.Events || slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(text(vars, variable)))
	}
	addresses, certain, err := addressesOf(vars)
	if err != nil {
		return err
	}
	m := membership.Machine{
		Name: name, Addresses: addresses, SSHHost: cmp.Or(literal(vars, "ansible_host"), name),
		Zone: literal(vars, "node_labels", "topology.kubernetes.io/zone"), State: membership.Present,
	}
	if !certain {
		// Often etcd is where ssh goes. If it is not, any member without a machine may be this one's.
		l.Unplaced = append(l.Unplaced, name)
		if host, err := inventory.ParseHost(m.SSHHost); err == nil && membership.IsAddress(host) && !membership.IsLocalHost(host) {
			m.Addresses = append(m.Addresses, host)
		}
	}
	if m.SSHHost != name {
		m.Aliases = []string{m.SSHHost}
	}
	main, events := membership.MemberSpec{Unidentified: !certain}, membership.MemberSpec{Unidentified: !certain}
	if main.MemberName = literal(vars, "etcd_member_name"); main.MemberName != "" {
		if err := inventory.CheckName(main.MemberName); err != nil {
			return fmt.Errorf("etcd_member_name: %w", err)
		}
		events.MemberName = eventsSpec.Naming.MemberName(main.MemberName)
	}
	m.Members = map[string]membership.MemberSpec{mainSpec.Name: main, eventsSpec.Name: events}
	l.Machines = append(l.Machines, m)
	return nil
}

// addressesOf returns a host's addresses, and whether the first is surely etcd's.
func addressesOf(vars *yaml.Node) (addresses []string, certain bool, err error) {
	hidden := false
	for _, variable := range addressVariables {
		value := literal(vars, variable)
		if value == "" {
			hidden = hidden || len(addresses) == 0 && document.Field(vars, variable) != nil
			continue
		}
		address, err := inventory.ParseHost(value)
		if err != nil {
			return nil, false, fmt.Errorf("%s: %w", variable, err)
		}
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, len(addresses) > 0 && !hidden, nil
}
