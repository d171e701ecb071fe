package inventory

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/membership"
)

// The file as quorate writes it, which leaves out what is empty.
type (
	writtenFile struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string
		Clusters   []writtenCluster `yaml:",omitempty"`
		Machines   []*yaml.Node
	}
	writtenCluster struct {
		Name       string
		ID         membership.ClusterID `yaml:",omitempty"`
		Endpoints  []string             `yaml:",flow"`
		TLS        map[string]string    `yaml:",omitempty"`
		ClientPort int                  `yaml:"clientPort,omitempty"`
		PeerPort   int                  `yaml:"peerPort,omitempty"`
		MemberName string               `yaml:"memberName,omitempty"`
	}
	writtenMachine struct {
		Name          string
		Address, Zone string                  `yaml:",omitempty"`
		State         membership.MachineState `yaml:",omitempty"`
		Ports         map[string]Ports        `yaml:",omitempty"`
	}
)

// Marshal writes the clusters and the machines of a file, each machine on one line with
// its remark, if it has one. It fails rather than write what [Parse] would refuse.
func Marshal(file *File, remarks map[string]string) ([]byte, error) {
	written := writtenFile{APIVersion: APIVersion, Kind: Kind}
	for _, c := range file.Clusters {
		written.Clusters = append(written.Clusters, c.written())
	}
	for _, m := range file.Machines {
		entry, line := writtenMachine{Name: m.Name, Zone: m.Zone, Ports: m.Ports}, &yaml.Node{}
		if len(m.Addresses) > 0 {
			entry.Address = m.Addresses[0]
		}
		if m.State == membership.Leaving {
			entry.State = m.State
		}
		if err := line.Encode(entry); err != nil {
			return nil, err
		}
		line.Style, line.LineComment = yaml.FlowStyle, remarks[m.Name]
		written.Machines = append(written.Machines, line)
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(written); err != nil {
		return nil, err
	}
	if _, err := Parse(document.File{Name: "the inventory", Data: text.Bytes()}, "."); err != nil {
		return nil, fmt.Errorf("this control plane cannot be written as an inventory: %w", err)
	}
	return text.Bytes(), nil
}

func (c Cluster) written() writtenCluster {
	written := writtenCluster{Name: c.Name, ID: c.ID, Endpoints: c.Endpoints, ClientPort: c.ClientPort, PeerPort: c.PeerPort, TLS: map[string]string{}}
	for field, path := range map[string]string{"cacert": c.TLS.CACert, "cert": c.TLS.Cert, "key": c.TLS.Key} {
		if path != "" {
			written.TLS[field] = path
		}
	}
	if c.Naming != (membership.Naming{}) {
		written.MemberName = c.Naming.MemberName("{name}")
	}
	return written
}
