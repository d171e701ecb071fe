//go:build e2e

package etcdctl_test

import (
	"net"
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestDiscovery(t *testing.T) {
	t.Parallel()
	cp := st.New(t, sandbox.Options{Machines: sandbox.Machines(1)})
	member := cp.Main().Member("cp-1")
	var err error
	member.Server, err = cp.PKI.Issue(sandbox.CertSpec{CommonName: "server", Hosts: []string{member.Machine.Address, "cp-1.etcd.test", "named.test"}})
	st.Check(t, err)
	st.Check(t, cp.Bootstrap(st.Context(t)))

	record := &dnsmessage.SRVResource{Target: dnsmessage.MustNewName("cp-1.etcd.test."), Port: uint16(membership.ParseAddress(member.ClientURL).Port)}
	serveDNS(t, map[string]dnsmessage.ResourceBody{
		"_etcd-client-ssl._tcp.etcd.test.":         record,
		"_etcd-client-ssl._tcp.named.test.":        record,
		"_etcd-client-ssl-events._tcp.other.test.": record,
		"_etcd-client._tcp.plain.test.":            record,
		"cp-1.etcd.test.":                          &dnsmessage.AResource{A: netip.MustParseAddr(member.Machine.Address).As4()},
	})
	shell := st.NewShell(t).With("ETCDCTL_CACERT=ca.crt", "ETCDCTL_CERT=client.crt", "ETCDCTL_KEY=client.key")
	shell.LinkClientCert(".", cp.ClientCert)
	shell.Provide("etcdctl")
	shell = rig.OnHost(t, shell, string(layouttest.Host(t, layouttest.Files{"/etc/resolv.conf": "nameserver 127.0.0.53\n"})))

	for _, command := range []string{
		"etcdctl member list -d etcd.test",
		"quorate status -d etcd.test",
		"ETCDCTL_DISCOVERY_SRV=other.test ETCDCTL_DISCOVERY_SRV_NAME=events quorate status",
		"ETCDCTL_DISCOVERY_SRV=absent.test quorate status --endpoints " + member.ClientURL,
		"ETCDCTL_ENDPOINTS=127.0.0.1:1 quorate status --discovery-srv named.test --insecure-discovery=false",
	} {
		shell.Run(command).Want(t, 0, "cp-1")
	}
	shell.Run("quorate status -d etcd.test --insecure-discovery=false").Want(t, 1, "not etcd.test")
	shell.Run("quorate status -d plain.test --insecure-discovery=false").Want(t, 1).WantStderr(t, "no SRV record for _etcd-client-ssl._tcp.plain.test")
	shell.Run("quorate status -d absent.test").Want(t, 1).WantStderr(t, "_etcd-client._tcp.absent.test")
	shell.Run("quorate status -d etcd.test --endpoints "+member.ClientURL).Want(t, 1).WantStderr(t, "not both")
}

// serveDNS answers for the records at 127.0.0.53, in the tests' own network.
func serveDNS(t *testing.T, records map[string]dnsmessage.ResourceBody) {
	conn, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.53:53")
	st.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for buf := make([]byte, 1500); ; {
			n, client, err := conn.ReadFrom(buf)
			var m dnsmessage.Message
			if err != nil || m.Unpack(buf[:n]) != nil {
				return
			}
			question := m.Questions[0]
			m.Response, m.Authoritative, m.Additionals = true, true, nil
			if record := records[question.Name.String()]; record == nil {
				m.RCode = dnsmessage.RCodeNameError
			} else if question.Type != dnsmessage.TypeAAAA {
				m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: record}}
			}
			reply, _ := m.Pack() // a lookup that gets nothing fails the test
			_, _ = conn.WriteTo(reply, client)
		}
	}()
}
