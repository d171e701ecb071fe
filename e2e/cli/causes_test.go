package cli_test

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// These tests are of failures whose cause is easily mistaken for another.

func TestClientCertificateFromTheFuture(t *testing.T) {
	p := lax(t, machines(1))
	pair, err := p.PKI.Issue(sandbox.CertSpec{CommonName: "early", NotBefore: time.Now().Add(10 * time.Minute)})
	p.must(err)
	report := st.RunJSON(t, 1, append([]string{"status", "--endpoints", p.member("cp-1").ClientURL}, pair.ClientFlags()...)...)
	wantText(t, report.Error, "the client certificate ("+pair.CertFile+") is not valid before", "check the clocks")
	report.Finding(t, "certificate-not-yet-valid")
}

func TestOnlyMemberThatDoesNotStart(t *testing.T) {
	p := lax(t, machines(1))
	status := p.direct("status")
	p.member("cp-1").Stop()
	finding := st.RunJSON(t, 1, status...).Finding(t, "unreachable")
	wantText(t, finding.Remedy, "its log", "quorate inspect", "quorate recover")
	for i, command := range finding.Commands {
		finding.Commands[i] = strings.ReplaceAll(command, "/var/lib/etcd", p.member("cp-1").DataDir)
	}
	p.paste(finding.Commands)
}

func TestLearnerWhoseLargePacketsAreLost(t *testing.T) {
	p := withRelays(t, sandbox.Options{Machines: sandbox.Machines(1), Plain: true})
	_, err := p.member("cp-1").Client().Put(p.ctx(), "large", strings.Repeat("x", 100_000))
	p.must(err)
	p.add("cp-2", "b")
	for _, r := range p.peer {
		r.always(fault{largest: 1400})
	}
	st.StartLearner(t, p.Main(), "cp-2")
	file := p.inventory("cp-1", "cp-2")
	st.Eventually(t, "the learner to run", func() error {
		if remedy := st.RunJSON(t, 2, "status", "-f", file, briefProbes).Finding(t, "stuck-learner").Remedy; !strings.Contains(remedy, "large packets") {
			return errors.New(remedy)
		}
		return nil
	})
}

func TestProxyIsNoMember(t *testing.T) {
	p := lax(t, sandbox.Options{Machines: sandbox.Machines(1), Plain: true})
	p.needAddresses()
	address := net.JoinHostPort(p.Machine("cp-1").Address, "12399")
	st.Spawn(t, etcdCommand(t, "grpc-proxy", "start", "--endpoints", p.member("cp-1").ClientURL, "--listen-addr", address,
		"--advertise-client-url", address, "--data-dir", t.TempDir()))
	st.Eventually(t, "the proxy to serve", func() error {
		if report := st.RunJSON(t, 1, "status", "--endpoints", address); !strings.Contains(report.Error, "gRPC proxy") || len(report.Clusters[0].Members) > 0 {
			return errors.New(report.Error)
		}
		return nil
	})
}
