//go:build e2e || bench

package rig

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// Where Debian's etcd has its settings and data, and where the rig puts its certificates.
const (
	EtcdDefaults = "/etc/default/etcd"
	EtcdDataDir  = etcdHome + "/default"
	EtcdPKI      = "/etc/etcd/pki"
)

func (f *Fleet) makeAuthority(t testing.TB) {
	t.Helper()
	var err error
	f.pki, err = sandbox.NewPKI(filepath.Join(f.Home, "pki"))
	sandboxtest.Check(t, err)
	f.ClientCert, err = f.pki.Issue(sandbox.CertSpec{CommonName: "client"})
	sandboxtest.Check(t, err)
}

// IssueCert gives Debian's etcd a new certificate for clients and peers, as
// etcd.crt and etcd.key in [EtcdPKI]. By default it is for the host's name and addresses.
func (h *Host) IssueCert(t testing.TB, spec sandbox.CertSpec) {
	t.Helper()
	spec.CommonName = h.Name
	if spec.Hosts == nil {
		spec.Hosts = []string{h.Name, h.Address, "127.0.0.1"}
	}
	pair, err := h.fleet.pki.Issue(spec)
	sandboxtest.Check(t, err)
	for name, file := range map[string]string{"ca.crt": pair.CAFile, "etcd.crt": pair.CertFile, "etcd.key": pair.KeyFile} {
		h.WriteFile(t, EtcdPKI+"/"+name, sandboxtest.ReadFile(t, file))
	}
	h.chroot(t, "chown -R etcd: "+EtcdPKI+"; chmod 600 "+EtcdPKI+"/etcd.key").Want(t, 0)
}

// TLSSettings are the lines that make etcd use the certificate in [EtcdPKI].
func TLSSettings() (settings []string) {
	for _, prefix := range []string{"ETCD_", "ETCD_PEER_"} {
		settings = append(settings, prefix+"CERT_FILE="+EtcdPKI+"/etcd.crt", prefix+"KEY_FILE="+EtcdPKI+"/etcd.key",
			prefix+"TRUSTED_CA_FILE="+EtcdPKI+"/ca.crt", prefix+"CLIENT_CERT_AUTH=true")
	}
	return settings
}

// InstallEtcd puts one of the tools, such as "etcd-3.6.17", in the place of
// Debian's etcd program. It takes effect at the next start.
func (h *Host) InstallEtcd(t testing.TB, tool string) {
	t.Helper()
	Configure(t, fmt.Sprintf("install %q %q", sandboxtest.Tool(t, tool), h.Path("/usr/bin/etcd")))
}

func (h *Host) setUpEtcd(t testing.TB, founders []*Host) {
	t.Helper()
	opts := h.fleet.opts
	if opts.Etcd != "" {
		h.InstallEtcd(t, opts.Etcd)
	}
	settings := []string{
		"ETCD_LISTEN_PEER_URLS=" + h.PeerURL(),
		"ETCD_LISTEN_CLIENT_URLS=" + h.ClientURL() + "," + h.fleet.url("127.0.0.1", 2379),
		"ETCD_INITIAL_ADVERTISE_PEER_URLS=" + h.PeerURL(),
		"ETCD_ADVERTISE_CLIENT_URLS=" + h.ClientURL(),
	}
	if opts.TLS {
		h.IssueCert(t, sandbox.CertSpec{})
		settings = append(settings, TLSSettings()...)
	}
	if opts.NoEtcd {
		h.removeEtcd(t)
		return
	}
	script := "chown etcd: " + etcdHome
	if slices.Contains(founders, h) {
		var peers []string
		for _, founder := range founders {
			peers = append(peers, founder.Name+"="+founder.PeerURL())
		}
		settings = append(settings, "ETCD_INITIAL_CLUSTER="+strings.Join(peers, ","), "ETCD_INITIAL_CLUSTER_STATE=new")
		script += "; systemctl --root=/ enable etcd"
	}
	h.WriteFile(t, EtcdDefaults, h.ReadFile(t, EtcdDefaults)+strings.Join(append(settings, opts.Settings...), "\n")+"\n")
	h.chroot(t, script).Want(t, 0)
}

func (h *Host) removeEtcd(t testing.TB) {
	t.Helper()
	h.chroot(t, "rm -f /usr/bin/etcd /lib/systemd/system/etcd.service /etc/init.d/etcd "+EtcdDefaults).Want(t, 0)
}
