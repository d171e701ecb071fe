package sandbox

import (
	"crypto/tls"

	"go.etcd.io/etcd/client/pkg/v3/transport"
)

// KeyPair is the paths of a certificate, its key and its authority's certificate.
type KeyPair struct {
	CertFile, KeyFile, CAFile string
}

// ClientTLS returns the settings of a client that presents this pair and trusts
// its authority. The zero KeyPair, that of a plain control plane, gives nil.
func (k KeyPair) ClientTLS() (*tls.Config, error) {
	if k == (KeyPair{}) {
		return nil, nil //nolint:nilnil // A nil configuration is how clients spell "no TLS".
	}
	return transport.TLSInfo{CertFile: k.CertFile, KeyFile: k.KeyFile, TrustedCAFile: k.CAFile}.ClientConfig()
}

// ClientFlags is [KeyPair.ClientTLS] as the flags of etcdctl and quorate.
func (k KeyPair) ClientFlags() []string {
	if k == (KeyPair{}) {
		return nil
	}
	return []string{"--cacert=" + k.CAFile, "--cert=" + k.CertFile, "--key=" + k.KeyFile}
}

// ClientEnv is [KeyPair.ClientTLS] as the variables of etcdctl and quorate.
func (k KeyPair) ClientEnv() []string {
	if k == (KeyPair{}) {
		return nil
	}
	return []string{"ETCDCTL_CACERT=" + k.CAFile, "ETCDCTL_CERT=" + k.CertFile, "ETCDCTL_KEY=" + k.KeyFile}
}

func (k KeyPair) serverFlags(prefix string) []string {
	if k == (KeyPair{}) {
		return nil
	}
	return []string{
		prefix + "cert-file=" + k.CertFile,
		prefix + "key-file=" + k.KeyFile,
		prefix + "trusted-ca-file=" + k.CAFile,
		prefix + "client-cert-auth",
	}
}
