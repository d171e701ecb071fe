package clusterapi

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// certificateLife keeps a minted certificate, whose key never leaves memory,
	// clear of the notice that is given of expiring ones.
	certificateLife = 60 * 24 * time.Hour
	// clockSkew is how far behind a member's clock may be.
	clockSkew = time.Hour
)

// secrets reads the Secrets that Cluster API keeps for one Cluster.
type secrets struct {
	reader  client.Reader
	cluster client.ObjectKey
}

func (s secrets) key(purpose string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.cluster.Namespace, Name: s.cluster.Name + "-" + purpose}
}

func (s secrets) read(ctx context.Context, purpose string) (map[string][]byte, error) {
	var secret corev1.Secret
	if err := s.reader.Get(ctx, s.key(purpose), &secret); err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", s.key(purpose), err)
	}
	return secret.Data, nil
}

// etcdTLS returns the settings of a client of the Cluster's etcd.
func (s secrets) etcdTLS(ctx context.Context) (*tls.Config, error) {
	ca, err := s.read(ctx, "etcd")
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca[corev1.TLSCertKey]) {
		return nil, fmt.Errorf("%s of Secret %s holds no PEM certificate", corev1.TLSCertKey, s.key("etcd"))
	}
	pair, err := s.clientCertificate(ctx, ca)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS12,
		Certificates: []tls.Certificate{pair},
		// A Machine's address need not be in its member's certificate. The CA is
		// this cluster's alone, and each reply carries the member's ID.
		InsecureSkipVerify: true, //nolint:gosec // the chain is verified below
		VerifyConnection:   func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, roots) },
	}, nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	if len(chain) == 0 {
		return errors.New("the server gave no certificate")
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

// clientCertificate mints one, or where the CA's key is kept elsewhere, takes the
// API server's.
func (s secrets) clientCertificate(ctx context.Context, ca map[string][]byte) (tls.Certificate, error) {
	purpose, data, hasKey := "etcd", ca, len(ca[corev1.TLSPrivateKeyKey]) > 0
	if !hasKey {
		var err error
		purpose = "apiserver-etcd-client"
		if data, err = s.read(ctx, purpose); err != nil {
			return tls.Certificate{}, fmt.Errorf("the etcd CA has no key, so a client certificate is needed: %w", err)
		}
	}
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err == nil && hasKey {
		pair, err = mint(pair)
	}
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("make a client certificate from Secret %s: %w", s.key(purpose), err)
	}
	return pair, nil
}

func mint(ca tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "quorate"},
		NotBefore:   time.Now().Add(-clockSkew),
		NotAfter:    time.Now().Add(certificateLife),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// kubeconfig returns the way to the workload cluster's API server. Whoever can
// write the Secret must not get to run programs here or read this host's files.
func (s secrets) kubeconfig(ctx context.Context) (*rest.Config, error) {
	data, err := s.read(ctx, "kubeconfig")
	if err != nil {
		return nil, err
	}
	name := s.key("kubeconfig")
	file, err := clientcmd.Load(data["value"])
	if err != nil {
		// The parser's error may quote the file, keys and all.
		return nil, fmt.Errorf("the value of Secret %s is not a kubeconfig", name)
	}
	for _, user := range file.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil {
			return nil, fmt.Errorf("the kubeconfig in Secret %s has a credential plugin, which quorate does not run", name)
		}
	}
	for _, path := range clientcmd.GetConfigFileReferences(file) {
		if *path != "" {
			return nil, fmt.Errorf("the kubeconfig in Secret %s refers to the file %q, which quorate does not read", name, *path)
		}
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig in Secret %s: %w", name, err)
	}
	return config, nil
}
