package sandbox

import (
	"net/url"
	"path/filepath"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// Inventory says what an inventory file is to ask for. Machines that it does
// not name are left out of the file.
type Inventory struct {
	// Present and Leaving are machine names.
	Present, Leaving []string
	// Hooks may be left empty, or taken from [ControlPlane.Hooks].
	Hooks Hooks
	// PinIDs writes each cluster's ID.
	PinIDs bool
	// Via names further machines whose members serve as endpoints.
	Via []string
}

// The file's shape is spelled out here, and not borrowed from the package that
// reads it, so that tests notice when that package breaks the format.
type (
	inventoryFile struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string
		Clusters   []inventoryCluster
		Machines   []inventoryMachine
		Hooks      Hooks `yaml:",omitempty"`
	}
	inventoryCluster struct {
		Name       string
		ID         string            `yaml:",omitempty"`
		Endpoints  []string          `yaml:",flow"`
		TLS        map[string]string `yaml:",omitempty"`
		MemberName string            `yaml:"memberName"`
		PeerPort   int               `yaml:"peerPort,omitempty"`
		DataDir    string            `yaml:"dataDir,omitempty"`
	}
	inventoryMachine struct {
		Name, Address string
		Zone, State   string                    `yaml:",omitempty"`
		Ports         map[string]inventoryPorts `yaml:",omitempty,flow"`
	}
	inventoryPorts struct{ Client, Peer int }
)

// WriteInventory writes an inventory file for this control plane. Its endpoints
// are those of the machines that inv names.
func (cp *ControlPlane) WriteInventory(path string, inv Inventory) error {
	file := inventoryFile{APIVersion: "quorate/v1", Kind: "ControlPlane", Hooks: inv.Hooks}
	for _, name := range inv.Present {
		file.Machines = append(file.Machines, cp.inventoryMachine(name, ""))
	}
	for _, name := range inv.Leaving {
		file.Machines = append(file.Machines, cp.inventoryMachine(name, "leaving"))
	}
	for _, c := range cp.Clusters {
		entry := inventoryCluster{Name: c.Name, MemberName: c.MemberName}
		if inv.Hooks.KeepsData {
			entry.DataDir = filepath.Join(c.dirOn("{name}"), "data")
		}
		if inv.PinIDs {
			entry.ID = c.ID.String()
		}
		if !cp.SharedAddress() {
			entry.PeerPort = c.PeerPort
		}
		if pair := cp.ClientCert; pair != (KeyPair{}) {
			entry.TLS = map[string]string{"cacert": pair.CAFile, "cert": pair.CertFile, "key": pair.KeyFile}
		}
		for _, machine := range slices.Concat(inv.Present, inv.Leaving, inv.Via) {
			entry.Endpoints = append(entry.Endpoints, c.Member(machine).ClientURL)
		}
		file.Clusters = append(file.Clusters, entry)
	}
	data, err := yaml.Marshal(file)
	if err != nil {
		return err
	}
	return writeFile(path, data)
}

func (cp *ControlPlane) inventoryMachine(name, state string) inventoryMachine {
	machine := cp.Machine(name)
	entry := inventoryMachine{Name: name, Address: machine.Address, Zone: machine.Zone, State: state}
	if cp.SharedAddress() {
		entry.Ports = map[string]inventoryPorts{}
		for _, c := range cp.Clusters {
			m := c.Member(name)
			entry.Ports[c.Name] = inventoryPorts{Client: portOf(m.ClientURL), Peer: portOf(m.PeerURL)}
		}
	}
	return entry
}

// portOf returns a URL's port, or zero if it has none.
func portOf(rawURL string) int {
	u, err := url.Parse(rawURL)
	if err != nil {
		return 0
	}
	port, _ := strconv.Atoi(u.Port())
	return port
}
