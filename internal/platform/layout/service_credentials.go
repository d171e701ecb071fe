package layout

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// etcdctlFile is where etcdadm leaves etcdctl's variables.
const etcdctlFile = "/etc/etcd/etcdctl.env"

// credentials chooses among the host's files, since etcd's settings name none for
// its clients. With an error, it still returns the CA.
func (s EtcdService) credentials() (Credentials, error) {
	given := s.etcdctlCredentials()
	chosen := Credentials{CA: s.authority(given.CA)}
	trusted := s.file("trusted-ca-file")
	if trusted == "" && !s.Settings.IsOn("client-cert-auth") {
		return chosen, nil // etcd asks for no certificate
	}
	var tried strings.Builder
	remedy := "Pass --cert and --key"
	for _, pair := range s.candidates(given) {
		err := s.acceptable(pair, trusted)
		if err == nil {
			chosen.Cert, chosen.Key = pair.Cert, pair.Key
			return chosen, nil
		}
		if errors.Is(err, fs.ErrPermission) {
			remedy = "Use sudo, or pass --cert and --key"
		}
		fmt.Fprintf(&tried, "\n  %s: %s", s.Root.Path(pair.Cert), strings.NewReplacer("x509: ", "", "tls: ", "").Replace(err.Error()))
	}
	return chosen, fmt.Errorf("etcd wants a client certificate, and none on this host will do. These were tried:%s\n%s", tried.String(), remedy)
}

// file is the path that a setting gives, or "".
func (s EtcdService) file(setting string) string { return s.hostPath(s.Settings[setting]) }

// etcdctlCredentials returns what an installer has left for etcdctl.
func (s EtcdService) etcdctlCredentials() Credentials {
	values := map[string]string{}
	for _, name := range slices.Concat([]string{etcdctlFile, s.EnvFile}, s.Unit.EnvironmentFiles) {
		file, _ := s.Root.Read(name) // these are only hints
		for line := range statements(string(file.Data)) {
			values[line.name] = line.unquoted()
		}
	}
	return Credentials{CA: values["ETCDCTL_CACERT"], Cert: values["ETCDCTL_CERT"], Key: values["ETCDCTL_KEY"]}
}

// candidates lists the pairs to try: etcdctl's, etcd's own, and then those beside
// them whose names say that they are a client's.
func (s EtcdService) candidates(given Credentials) []Credentials {
	var pairs []Credentials
	add := func(cert, key string) {
		if pair := (Credentials{Cert: cert, Key: key}); cert != "" && key != "" && !slices.Contains(pairs, pair) {
			pairs = append(pairs, pair)
		}
	}
	add(given.Cert, given.Key)
	for _, prefix := range []string{"client-", "", "peer-client-", "peer-"} {
		add(s.file(prefix+"cert-file"), s.file(prefix+"key-file"))
	}
	for _, cert := range s.neighbours("client", "admin") {
		stem := strings.TrimSuffix(cert, path.Ext(cert))
		add(cert, s.Root.First(stem+".key", stem+"-key.pem"))
	}
	return pairs
}

// neighbours lists the certificates beside etcd's that have one of the words in their names.
func (s EtcdService) neighbours(words ...string) []string {
	var found []string
	for _, file := range []string{s.file("cert-file"), s.file("trusted-ca-file")} {
		if file == "" {
			continue
		}
		names, _ := s.Root.Files(path.Dir(file)) // etcd's own files then say what is wrong
		for _, name := range names {
			ext := path.Ext(name)
			if (ext == ".crt" || ext == ".pem") && slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) }) {
				found = append(found, path.Join(path.Dir(file), name))
			}
		}
	}
	return found
}

// acceptable makes the check that etcd will make of a client's certificate.
func (s EtcdService) acceptable(pair Credentials, trusted string) error {
	if _, err := tls.LoadX509KeyPair(s.Root.Path(pair.Cert), s.Root.Path(pair.Key)); err != nil {
		return err
	}
	err := s.Root.verify(pair.Cert, trusted, x509.ExtKeyUsageClientAuth, func(*x509.Certificate) time.Time { return time.Now() })
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.IncompatibleUsage {
		return errors.New("it does not allow client authentication")
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown && trusted != "" {
		return fmt.Errorf("it is not signed by %s", s.Root.Path(trusted))
	}
	return err
}

// authority returns the file that vouches for etcd's certificate, or "" for the
// system's roots. trusted-ca-file is the clients' CA, which is only usually the same.
func (s EtcdService) authority(given string) string {
	own, trusted := s.file("cert-file"), s.file("trusted-ca-file")
	if own == "" && s.Settings.IsOn("auto-tls") {
		return s.hostPath(path.Join(s.Settings.DataDir(), "fixtures/client/cert.pem"))
	}
	// An expired certificate is for the probe to report, under the right CA.
	lastValid := func(leaf *x509.Certificate) time.Time {
		return slices.MinFunc([]time.Time{time.Now(), leaf.NotAfter}, time.Time.Compare)
	}
	for _, ca := range slices.Concat([]string{given, trusted, s.file("peer-trusted-ca-file")}, s.neighbours("ca")) {
		if ca != "" && s.Root.verify(own, ca, x509.ExtKeyUsageServerAuth, lastValid) == nil {
			return ca
		}
	}
	switch {
	case s.Root.verify(own, "", x509.ExtKeyUsageServerAuth, lastValid) == nil:
		return ""
	case s.Root.verify(own, own, x509.ExtKeyUsageServerAuth, lastValid) == nil && trusted == "":
		return own
	case s.Root.readable(trusted):
		return trusted
	}
	return ""
}

func (r Root) readable(hostPath string) bool {
	_, err := r.certificates(hostPath)
	return err == nil
}

// verify checks the chain in one file against the CAs in another, or for "" the system's.
func (r Root) verify(chainFile, caFile string, usage x509.ExtKeyUsage, at func(leaf *x509.Certificate) time.Time) error {
	chain, err := r.certificates(chainFile)
	if err != nil {
		return err
	}
	opts := x509.VerifyOptions{Intermediates: poolOf(chain[1:]), KeyUsages: []x509.ExtKeyUsage{usage}, CurrentTime: at(chain[0])}
	if caFile != "" {
		roots, err := r.certificates(caFile)
		if err != nil {
			return err
		}
		opts.Roots = poolOf(roots)
	}
	_, err = chain[0].Verify(opts)
	return err
}

// certificates returns at least one, or an error.
func (r Root) certificates(hostPath string) ([]*x509.Certificate, error) {
	rest, err := os.ReadFile(r.Path(hostPath))
	if err != nil {
		return nil, err
	}
	var all []*x509.Certificate
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, cert)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s holds no PEM certificate", r.Path(hostPath))
	}
	return all, nil
}

func poolOf(certs []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool
}
