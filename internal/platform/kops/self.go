package kops

import (
	"crypto/x509"
	"encoding/pem"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
)

// ownHosts returns the entries of this host's members, main's first. A member's
// identity is on its volume, so the instance group does not tell. An entry has no
// address if no hosts file lists it.
func (s *site) ownHosts(hosts []hostEntry) []hostEntry {
	var own []hostEntry
	for _, cert := range s.mountedCertificates() {
		member := strings.ToLower(cert.Subject.CommonName)
		h := find(hosts, func(h hostEntry) bool { return h.member() == member })
		if h.name == "" {
			h.cluster, _ = splitMemberName(member)
			h.name = strings.ToLower(find(cert.DNSNames, func(name string) bool {
				return strings.HasPrefix(strings.ToLower(name), member+internalDomain)
			}))
		}
		if h.name != "" && !hasName(own, h.name) {
			own = append(own, h)
		}
	}

	// A volume has no certificate if its cluster is on plain HTTP, or if etcd has
	// yet to start on it. Its member is the one at this host's address.
	addresses := s.ownAddresses(own)
	for _, m := range s.managers {
		if here := entriesAt(hosts, m.cluster, addresses); len(here) == 1 && !hasCluster(own, m.cluster) {
			own = append(own, here[0])
		}
	}
	slices.SortStableFunc(own, func(a, b hostEntry) int {
		return slices.Index(clusterNames(), a.cluster) - slices.Index(clusterNames(), b.cluster)
	})
	return own
}

// ownAddresses returns the addresses of the host's known members, or failing those
// of its interfaces.
func (s *site) ownAddresses(own []hostEntry) []string {
	var addresses []string
	for _, h := range own {
		if h.address != "" {
			addresses = append(addresses, h.address)
		}
	}
	if len(addresses) == 0 && s.root == "" {
		networks, _ := net.InterfaceAddrs() // without them the host is just not identified
		for _, network := range networks {
			address, _, _ := strings.Cut(network.String(), "/")
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func entriesAt(hosts []hostEntry, cluster string, addresses []string) []hostEntry {
	return slices.DeleteFunc(slices.Clone(hosts), func(h hostEntry) bool {
		return h.cluster != cluster || !slices.Contains(addresses, h.address)
	})
}

// mountedCertificates returns the server certificates on the host's volumes.
func (s *site) mountedCertificates() []*x509.Certificate {
	var certs []*x509.Certificate
	mnt := os.DirFS(s.root.Path("/mnt"))
	for _, volumes := range []string{"*", "disks/*"} {
		files, _ := fs.Glob(mnt, volumes+"/pki/*/clients/server.crt") // the pattern is well formed
		for _, file := range files {
			data, _ := fs.ReadFile(mnt, file) // what cannot be read holds no certificate
			if block, _ := pem.Decode(data); block != nil {
				if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
					certs = append(certs, cert)
				}
			}
		}
	}
	return certs
}
