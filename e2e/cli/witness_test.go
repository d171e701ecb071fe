package cli_test

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// These tests are of members that quorate cannot reach, and that may be alive
// (rules 13 and 14).

const defaultProbes = "--probe-timeout=2s"

func TestMemberThatTheLeaderHearsIsNotDown(t *testing.T) {
	p := withRelays(t, sandbox.Options{Plain: true})
	p.lead("cp-1")
	file := p.inventory("cp-1", "cp-2")
	p.client["cp-3"].always(fault{drop: true})
	p.peer["cp-3"].from("", fault{drop: true})

	report := p.apply(3, file, briefProbes)
	report.Finding(t, "unverified-member")
	want(t, "health", report.Member(t, "cp-3").Health, "unverified")
	wantText(t, report.Member(t, "cp-3").Detail, "the leader hears from it")
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")

	// From here nothing changes. Only the leader can tell.
	p.must(p.member("cp-3").Freeze())
	want(t, "steps", p.apply(0, file, briefProbes).Done(), []string{"remove cp-3"})
}

func TestLeaderThatCannotBeReachedIsNotDown(t *testing.T) {
	p := withRelays(t, sandbox.Options{Plain: true})
	p.lead("cp-3")
	p.client["cp-3"].always(fault{drop: true})
	p.peer["cp-3"].from("", fault{drop: true})
	wantText(t, p.apply(3, p.inventory("cp-1", "cp-2"), briefProbes).Member(t, "cp-3").Detail, "the others follow it")
}

func TestPlanSaysWhenTheLeaderCannotBeAsked(t *testing.T) {
	if version := st.Spawn(t, etcdCommand(t, "--version")).Wait().Stdout; strings.Contains(version, "etcd Version: 3.4.") {
		t.Skip("this release cannot serve HTTP on a port of its own")
	}
	// As on k3s and RKE2, the client port serves only gRPC.
	p := lax(t, sandbox.Options{Configure: func(m *sandbox.Member) error {
		m.Flags = append(m.Flags, "--listen-client-http-urls=https://"+net.JoinHostPort(m.Machine.Address, "12399"))
		if m.Machine.Address == "127.0.0.1" {
			t.Skip("needs an address for each machine")
		}
		return nil
	}})
	p.lead("cp-1")
	st.Run(t, p.direct("check", "stop", "cp-1")...).Want(t, 0, "Safe", "Not checked: the links from cp-2, cp-3")
	p.Kill("cp-3")
	st.Run(t, "apply", "--yes", "-f", p.inventory("cp-1", "cp-2")).Want(t, 0, "Not checked: whether the leader of main still hears from cp-3")
	p.wantMembers(0, "cp-1", "cp-2")
}

func TestSlowMembersAreNotDown(t *testing.T) {
	p := withRelays(t, sandbox.Options{})
	p.lead("cp-1")
	file := p.inventory("cp-1", "cp-2")
	p.client["cp-3"].always(fault{delay: 600 * time.Millisecond})
	if m := st.RunJSON(t, 2, "status", "-f", file, defaultProbes).Member(t, "cp-3"); m.Health == "down" {
		t.Fatalf("at 1.2 s a reply, it is %+v", m)
	}

	for _, r := range p.client {
		r.always(fault{delay: 200 * time.Millisecond})
	}
	st.Run(t, p.direct("status", defaultProbes)...).Want(t, 0, "3 of 3 voters healthy")
	st.Run(t, p.direct("remove", "cp-3", "--yes", defaultProbes)...).Want(t, 0)
}

func TestNameThatDoesNotResolveProvesNothing(t *testing.T) {
	// A label is at most 63 characters, so no resolver sends a query for these.
	p := lax(t, sandbox.Options{Configure: func(m *sandbox.Member) error {
		if m.Machine.Name != "cp-1" {
			m.Flags = append(m.Flags, fmt.Sprintf("--advertise-client-urls=https://%s%s.invalid:2379", m.Machine.Name, strings.Repeat("x", 64)))
		}
		return nil
	}})
	p.lead("cp-2")
	p.member("cp-1").Stop()
	rescue := append([]string{"recover", "--data-dir", p.member("cp-1").DataDir, "--out", filepath.Join(t.TempDir(), "new"), "--dry-run"}, p.ClientCert.ClientFlags()...)
	wantText(t, st.RunJSON(t, 3, rescue...).Finding(t, "quorum-holds").Message, "cp-2, cp-3", "does not resolve")
	st.Run(t, append(rescue, "--offline")...).Want(t, 0)

	p.must(p.member("cp-1").Restart(p.ctx()))
	p.Kill("cp-3")
	report := p.apply(3, p.inventory("cp-1", "cp-2"))
	want(t, "health", report.Member(t, "cp-3").Health, "unverified")
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
}

func TestLocalhostThatEveryMemberAdvertises(t *testing.T) {
	spare, err := net.Listen("tcp", "127.0.0.1:0")
	st.Check(t, err)
	local := "http://" + spare.Addr().String()
	p := lax(t, sandbox.Options{Plain: true, Configure: func(m *sandbox.Member) error {
		m.Flags = append(m.Flags, "--advertise-client-urls="+local+","+m.ClientURL)
		if m.Machine.Name != "cp-3" {
			return nil
		}
		return spare.Close()
	}})
	p.needAddresses()
	p.member("cp-1").ListenClientURLs = local + "," + p.member("cp-1").ClientURL
	p.must(p.member("cp-1").Restart(p.ctx()))
	p.lead("cp-1")
	p.Kill("cp-3")
	want(t, "health", st.RunJSON(t, 2, "status", "--endpoints", local).Member(t, "cp-3").Health, "down")
}

func TestLostQuorumWithALongElectionTimeout(t *testing.T) {
	p := lax(t, sandbox.Options{Flags: []string{"--heartbeat-interval=500", "--election-timeout=5000"}})
	p.lead("cp-1")
	flags := p.direct(defaultProbes)
	// The heartbeats are further apart than the leader's quiet spell is long.
	p.Kill("cp-3")
	want(t, "health", st.RunJSON(t, 2, append([]string{"status"}, flags...)...).Member(t, "cp-3").Health, "down")
	p.Kill("cp-2")
	st.RunJSON(t, 4, append([]string{"status"}, flags...)...).Finding(t, "no-quorum")
}

func TestLeaderHearsAMemberBetweenSlowHeartbeats(t *testing.T) {
	p := withRelays(t, sandbox.Options{Plain: true, Machines: sandbox.Machines(1), Flags: []string{"--heartbeat-interval=1000", "--election-timeout=5000"}})
	for _, name := range []string{"cp-2", "cp-3"} {
		p.add(name, "b")
		p.must(p.Main().AddVoter(p.ctx(), name))
	}
	p.client["cp-3"].always(fault{reset: true})
	p.peer["cp-3"].from("", fault{reset: true})
	// A member that stalls for the quiet spell is rightly down, so two looks may say that.
	// If the leader were left to its own heartbeats, most would.
	var missed []string
	for range 10 {
		if detail := st.RunJSON(t, 2, p.direct("status")...).Member(t, "cp-3").Detail; !strings.Contains(detail, "the leader hears from it") {
			missed = append(missed, detail)
		}
	}
	if len(missed) > 2 {
		t.Errorf("the leader did not hear from it: %q", missed)
	}
}

// etcdCommand prepares a run of the etcd under test.
func etcdCommand(t *testing.T, args ...string) *exec.Cmd {
	etcd := st.Launcher(t)
	cmd := exec.Command(etcd.Path, args...)
	cmd.Env = st.Environ(t, etcd.Env...)
	return cmd
}
