package sandbox

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

const year = 365 * 24 * time.Hour

// PKI is a certificate authority on disk.
type PKI struct {
	// CA is the authority's own certificate and key.
	CA KeyPair

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// CertSpec describes a certificate, which is good for both ends of a connection.
type CertSpec struct {
	CommonName    string
	Organizations []string
	// Hosts are IP addresses and DNS names.
	Hosts []string
	// ServerOnly makes it useless to a client.
	ServerOnly bool
	// NotBefore defaults to a year ago, and NotAfter to a year ahead.
	NotBefore, NotAfter time.Time
	// CertFile defaults to the common name plus ".crt", beside the authority's
	// files and the key. Missing directories are made.
	CertFile string
}

// NewPKI makes an authority and writes it to dir as ca.crt and ca.key.
func NewPKI(dir string) (*PKI, error) {
	certFile := filepath.Join(dir, "ca.crt")
	p := &PKI{CA: KeyPair{CertFile: certFile, KeyFile: filepath.Join(dir, "ca.key"), CAFile: certFile}}
	var err error
	p.cert, p.key, err = p.sign(p.CA, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "sandbox-ca"},
		NotBefore:             time.Now().Add(-10 * year),
		NotAfter:              time.Now().Add(10 * year),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	})
	if err != nil {
		return nil, fmt.Errorf("making a certificate authority: %w", err)
	}
	return p, nil
}

// Issue signs a certificate and writes it with its key.
func (p *PKI) Issue(spec CertSpec) (KeyPair, error) {
	base := filepath.Join(filepath.Dir(p.CA.CertFile), spec.CommonName)
	pair := KeyPair{
		CertFile: cmp.Or(spec.CertFile, base+".crt"),
		KeyFile:  base + ".key",
		CAFile:   p.CA.CertFile,
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: spec.CommonName, Organization: spec.Organizations},
		NotBefore:   cmp.Or(spec.NotBefore, time.Now().Add(-year)),
		NotAfter:    cmp.Or(spec.NotAfter, time.Now().Add(year)),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if spec.ServerOnly {
		template.ExtKeyUsage = template.ExtKeyUsage[:1]
	}
	for _, host := range spec.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	if _, _, err := p.sign(pair, template); err != nil {
		return KeyPair{}, fmt.Errorf("issuing a certificate for %s: %w", spec.CommonName, err)
	}
	return pair, nil
}

// sign certifies a new key. Until the authority has a key, the new one signs.
func (p *PKI) sign(files KeyPair, template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, cmp.Or(p.cert, template), key.Public(), cmp.Or(p.key, key))
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	if err := writeFile(files.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})); err != nil {
		return nil, nil, err
	}
	if err := writeFile(files.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})); err != nil {
		return nil, nil, err
	}
	cert, err := x509.ParseCertificate(certDER)
	return cert, key, err
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
