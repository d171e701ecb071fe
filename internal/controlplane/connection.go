package controlplane

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// defaultClientPort is etcd's own.
const defaultClientPort = 2379

// Connection is the way to one etcd cluster, in etcdctl's terms. Any field may be
// empty.
type Connection struct {
	// Endpoints without a scheme use TLS if Secure, SkipVerify or any certificate is set.
	Endpoints          []string
	CACert, Cert, Key  string
	User, Password     string
	Secure, SkipVerify bool
	// ServerName, if set, is verified in place of the host that was dialled.
	ServerName string
	// Minted, if set, is used in place of CACert, Cert and Key.
	Minted *Minted
	// TLS, if set, is used in place of all else that is said of TLS.
	TLS *tls.Config
}

// Minted is a client certificate that has no files, and the CA that signed it.
type Minted struct {
	CA     *x509.Certificate
	Client tls.Certificate
}

// Or fills in what c leaves empty from fallback.
func (c Connection) Or(fallback Connection) Connection {
	if len(c.Endpoints) == 0 {
		c.Endpoints, c.ServerName = fallback.Endpoints, fallback.ServerName
	}
	c.CACert, c.Cert, c.Key = cmp.Or(c.CACert, fallback.CACert), cmp.Or(c.Cert, fallback.Cert), cmp.Or(c.Key, fallback.Key)
	c.User, c.Password = cmp.Or(c.User, fallback.User), cmp.Or(c.Password, fallback.Password)
	c.Minted, c.TLS = cmp.Or(c.Minted, fallback.Minted), cmp.Or(c.TLS, fallback.TLS)
	c.Secure, c.SkipVerify = c.Secure || fallback.Secure, c.SkipVerify || fallback.SkipVerify
	return c
}

// Resolve reads the certificates and returns the cluster's connection, with a
// spec that reaches machines as it does the first endpoint.
func (c Connection) Resolve(cluster string) (etcdadmin.Config, membership.ClusterSpec, error) {
	if c.Minted != nil {
		c.CACert, c.Cert, c.Key = "", "", ""
	}
	cfg := etcdadmin.Config{Cluster: cluster, CertificateFile: c.Cert, CAFile: c.CACert, KeyFile: c.Key, User: c.User, Password: c.Password}
	spec := membership.ClusterSpec{Name: cluster, ClientScheme: "http", ClientPort: defaultClientPort, EtcdctlFlags: c.etcdctlFlags()}
	if c.HasCertificates() || c.Secure || c.SkipVerify || c.TLS != nil {
		spec.ClientScheme = "https"
	}
	for _, endpoint := range c.Endpoints {
		parsed, err := ParseEndpoint(endpoint, spec.ClientScheme)
		if err != nil {
			return cfg, spec, fmt.Errorf("endpoint of %s: %w", cluster, err)
		}
		cfg.Endpoints = append(cfg.Endpoints, parsed)
	}
	if i := slices.IndexFunc(cfg.Endpoints, func(url string) bool { return !membership.IsUnixSocket(url) }); i >= 0 {
		first, _ := url.Parse(cfg.Endpoints[i]) // checked just above
		spec.ClientScheme = first.Scheme
		spec.ClientPort, _ = strconv.Atoi(first.Port())
	}
	var err error
	cfg.TLS, err = c.loadTLS()
	return cfg, spec, err
}

// ParseEndpoint is [inventory.ParseURL] that also takes a Unix socket.
func ParseEndpoint(text, defaultScheme string) (string, error) {
	text = strings.TrimSpace(text)
	switch socket, is := membership.ParseUnixSocket(text); {
	case !is:
		return inventory.ParseURL(text, defaultScheme)
	case socket.Path == "":
		return "", fmt.Errorf("%q lacks a path, as in unix:///run/etcd.sock", text)
	}
	return text, nil
}

// HasCertificates reports whether there is a CA or a client certificate.
func (c Connection) HasCertificates() bool { return c.CACert != "" || c.Cert != "" || c.Minted != nil }

func (c Connection) loadTLS() (*tls.Config, error) {
	if c.TLS != nil {
		return c.TLS.Clone(), nil
	}
	cfg := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: c.ServerName, InsecureSkipVerify: c.SkipVerify}
	if c.Minted != nil {
		cfg.RootCAs, cfg.Certificates = x509.NewCertPool(), []tls.Certificate{c.Minted.Client}
		cfg.RootCAs.AddCert(c.Minted.CA)
	}
	if c.CACert != "" {
		pem, err := os.ReadFile(c.CACert)
		if err != nil {
			return nil, fmt.Errorf("reading the CA certificate: %w", err)
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CACert)
		}
	}
	switch {
	case c.Cert == "" && c.Key == "":
		return cfg, nil
	case c.Cert == "" || c.Key == "":
		return nil, errors.New("--cert and --key go together")
	}
	pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
	if err != nil {
		return nil, fmt.Errorf("reading the client certificate %s and its key %s: %w", c.Cert, c.Key, err)
	}
	cfg.Certificates = []tls.Certificate{pair}
	return cfg, nil
}

// etcdctlFlags is the connection as shell-quoted flags. The password is left out,
// so that etcdctl asks for it, and so is whatever an ETCDCTL_ variable sets
// already, which etcdctl would reject as a conflict.
func (c Connection) etcdctlFlags() string {
	var flags []string
	for _, f := range [][2]string{
		{"endpoints", strings.Join(c.Endpoints, ",")}, {"cacert", c.CACert}, {"cert", c.Cert}, {"key", c.Key}, {"user", c.User},
	} {
		inherited := os.Getenv("ETCDCTL_" + strings.ToUpper(f[0]))
		if f[0] == "user" {
			inherited, _, _ = strings.Cut(inherited, ":")
		}
		if f[1] != "" && f[1] != inherited {
			flags = append(flags, "--"+f[0], shell.Quote(f[1]))
		}
	}
	if c.SkipVerify && os.Getenv("ETCDCTL_INSECURE_SKIP_TLS_VERIFY") == "" {
		flags = append(flags, "--insecure-skip-tls-verify")
	}
	if (c.Secure || c.SkipVerify) && !c.HasCertificates() && os.Getenv("ETCDCTL_INSECURE_TRANSPORT") == "" {
		flags = append(flags, "--insecure-transport=false")
	}
	return strings.Join(flags, " ")
}
