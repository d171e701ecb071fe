package talos

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/document"
)

// Mint makes a client certificate from etcd's CA in a secrets bundle or a machine
// configuration. Its key is only ever in memory.
func Mint(file document.File) (*controlplane.Minted, error) {
	authorities, err := findAuthorities(file)
	if err != nil {
		return nil, err
	}
	if len(authorities) == 0 {
		return nil, file.Errorf(nil, "it has neither certs.etcd, as secrets.yaml does, nor cluster.etcd.ca, as controlplane.yaml does. A worker's configuration and a talosconfig lack etcd's CA")
	}
	differs := func(n *yaml.Node) bool { return compact(n, "crt") != compact(authorities[0], "crt") }
	if slices.ContainsFunc(authorities, differs) {
		return nil, file.Errorf(nil, "it has the CAs of several etcd clusters; give one cluster's")
	}
	ca, err := decodeAuthority(authorities[0])
	if err != nil {
		return nil, file.Errorf(nil, "etcd's CA cannot be used: %w", err)
	}
	return sign(ca)
}

// findAuthorities returns every crt and key of etcd's CA in the file.
func findAuthorities(file document.File) ([]*yaml.Node, error) {
	documents, err := file.YAML()
	if err != nil {
		return nil, err
	}
	var found []*yaml.Node
	for _, d := range documents {
		// talosctl get machineconfig wraps the configuration, as a mapping or as text.
		for _, path := range [][]string{{"certs", "etcd"}, {"cluster", "etcd", "ca"}, {"spec", "cluster", "etcd", "ca"}} {
			if ca := document.Field(d, path...); ca != nil {
				found = append(found, ca)
			}
		}
		if text := document.Text(d, "spec"); text != "" {
			inner, err := findAuthorities(document.File{Name: file.Name + ", in spec", Data: []byte(text)})
			if err != nil {
				return nil, err
			}
			found = append(found, inner...)
		}
	}
	return found, nil
}

// compact returns a field without the white space of a folded line.
func compact(n *yaml.Node, field string) string {
	return strings.Join(strings.Fields(document.Text(n, field)), "")
}

// decodeAuthority never quotes a value, which may be the key.
func decodeAuthority(n *yaml.Node) (tls.Certificate, error) {
	var pem [2][]byte
	for i, field := range []string{"crt", "key"} {
		var err error
		text := compact(n, field)
		switch pem[i], err = base64.StdEncoding.DecodeString(text); {
		case strings.HasPrefix(text, "ENC["):
			return tls.Certificate{}, errors.New("it is encrypted. Pipe in the output of `sops decrypt`, with --talos-secrets -")
		case strings.Trim(text, "*") == "":
			return tls.Certificate{}, fmt.Errorf("its %s is missing or redacted", field)
		case err != nil:
			return tls.Certificate{}, fmt.Errorf("its %s is not base64", field)
		}
	}
	ca, err := tls.X509KeyPair(pem[0], pem[1])
	if err == nil && !ca.Leaf.IsCA {
		err = errors.New("its crt is not a CA's")
	}
	return ca, err
}

// sign gives the certificate the CA's own lifetime. Its key ends with the process,
// and a shorter one would only trip over clocks that differ.
func sign(ca tls.Certificate) (*controlplane.Minted, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:   pkix.Name{CommonName: "quorate"},
		NotBefore: ca.Leaf.NotBefore, NotAfter: ca.Leaf.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("signing a client certificate: %w", err)
	}
	leaf, err := x509.ParseCertificate(der)
	return &controlplane.Minted{CA: ca.Leaf, Client: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}}, err
}
