package controlplane

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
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
	// Endpoints without a scheme use TLS if any certificate file is given.
	Endpoints         []string
	CACert, Cert, Key string
	User, Password    string
}

// Or fills in what c leaves empty from fallback.
func (c Connection) Or(fallback Connection) Connection {
	if len(c.Endpoints) == 0 {
		c.Endpoints = fallback.Endpoints
	}
	c.CACert, c.Cert, c.Key = cmp.Or(c.CACert, fallback.CACert), cmp.Or(c.Cert, fallback.Cert), cmp.Or(c.Key, fallback.Key)
	c.User, c.Password = cmp.Or(c.User, fallback.User), cmp.Or(c.Password, fallback.Password)
	return c
}

// Resolve reads the certificates and returns the cluster's connection, with a
// spec that reaches machines as it does the first endpoint.
func (c Connection) Resolve(cluster string) (etcdadmin.Config, membership.ClusterSpec, error) {
	cfg := etcdadmin.Config{Cluster: cluster, CertificateFile: c.Cert, User: c.User, Password: c.Password}
	spec := membership.ClusterSpec{Name: cluster, ClientScheme: "http", ClientPort: defaultClientPort, EtcdctlFlags: c.etcdctlFlags()}
	if c.CACert != "" || c.Cert != "" {
		spec.ClientScheme = "https"
	}
	for _, endpoint := range c.Endpoints {
		parsed, err := inventory.ParseURL(strings.TrimSpace(endpoint), spec.ClientScheme)
		if err != nil {
			return cfg, spec, fmt.Errorf("endpoint of %s: %w", cluster, err)
		}
		cfg.Endpoints = append(cfg.Endpoints, parsed)
	}
	if len(cfg.Endpoints) > 0 {
		first, _ := url.Parse(cfg.Endpoints[0]) // checked just above
		spec.ClientScheme = first.Scheme
		spec.ClientPort, _ = strconv.Atoi(first.Port())
	}
	var err error
	cfg.TLS, err = c.loadTLS()
	return cfg, spec, err
}

func (c Connection) loadTLS() (*tls.Config, error) {
	cfg := &tls.Config{MinVersion: tls.VersionTLS12}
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
	return strings.Join(flags, " ")
}
