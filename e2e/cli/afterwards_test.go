package cli_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// These tests are of clusters that work now, and would not after a change (rule 18).

// eventually runs quorate until it exits with that code.
func (p plane) eventually(code int, args ...string) (result st.Result) {
	p.t.Helper()
	st.Eventually(p.t, strings.Join(args, " "), func() error {
		if result = st.Run(p.t, args...); result.Code != code {
			return errors.New(result.String())
		}
		return nil
	})
	return result
}

// updateMembers does what a remedy's "etcdctl member update" commands say.
func (p plane) updateMembers(commands []string) {
	p.t.Helper()
	for _, command := range commands {
		words := strings.Fields(command)
		want(p.t, "command", words[:3], []string{"etcdctl", "member", "update"})
		var id membership.MemberID
		p.must(id.UnmarshalText([]byte(words[3])))
		_, err := p.member("cp-1").Client().MemberUpdate(p.ctx(), uint64(id), []string{strings.TrimPrefix(words[4], "--peer-urls=")})
		p.must(err)
	}
}

func TestFollowersThatCannotReachEachOther(t *testing.T) {
	p := withRelays(t, sandbox.Options{Plain: true})
	p.lead("cp-1")
	p.cut("cp-2", "cp-3", fault{reset: true})
	p.eventually(3, p.direct("check", "stop", "cp-1")...).Want(t, 3, "cp-2 and cp-3 are not connected")
	st.RunJSON(t, 3, p.direct("remove", "cp-1", "--yes")...).Finding(t, "cannot-elect")
	st.Run(t, p.direct("check", "stop", "cp-2")...).Want(t, 0)

	p.cut("cp-2", "cp-3", fault{})
	p.eventually(0, p.direct("check", "stop", "cp-1")...)
}

// etcd's metrics do not show this fault. A new leader does.
func TestFollowersWhosePacketsAreLost(t *testing.T) {
	for _, act := range []string{"stop", "remove"} {
		t.Run(act, func(t *testing.T) {
			// Without pre-vote, as on 3.4, the member that is cut off would call elections.
			p := withRelays(t, sandbox.Options{Plain: true, Flags: []string{"--pre-vote"}})
			p.lead("cp-1")
			p.eventually(0, p.direct("check", "stop", "cp-1")...)
			p.cut("cp-2", "cp-3", fault{drop: true})
			ran := t.TempDir()
			args := p.direct("remove", "cp-1", "--yes", briefProbes)
			if act == "stop" {
				args = append(p.direct("check", "stop", "cp-1", briefProbes), "--", "touch", filepath.Join(ran, "ran"))
			}
			st.Run(t, args...).Want(t, 3, "is isolated").WantStderr(t, "move the leadership")
			wantEmptyDir(t, ran)
			p.wantMembers(0, "cp-1", "cp-2", "cp-3")
		})
	}
}

func TestMembersThatMovedAndKeptTheirPeerURLs(t *testing.T) {
	p := lax(t, sandbox.Options{Plain: true})
	p.needAddresses()
	p.lead("cp-1")
	status := []string{"status", "--endpoints", p.member("cp-1").ClientURL}
	for _, name := range []string{"cp-2", "cp-3"} {
		p.add("new-"+name, "")
		m, place := p.member(name), p.member("new-"+name)
		m.Kill()
		m.ClientURL, m.ListenPeerURLs = place.ClientURL, place.PeerURL
		p.must(m.Start())
		st.Eventually(t, name+" to serve at its new address", func() error {
			if out := st.Run(t, status...); !strings.Contains(out.Stdout, "3 of 3 voters healthy") || out.Code != 2 {
				return errors.New(out.String())
			}
			return nil
		})
	}
	wantText(t, st.RunJSON(t, 2, status...).Finding(t, "peer-address-drift").Message, "cp-2 does not listen at its peer URL")
	check := append([]string{"check", "stop", "cp-1"}, status[1:]...)
	refusal := st.RunJSON(t, 3, check...).Finding(t, "cannot-elect")
	want(t, "commands", len(refusal.Commands), 2)

	p.updateMembers(refusal.Commands)
	p.eventually(0, check...)
	p.Kill("cp-1")
	p.eventually(2, "status", "--endpoints", p.member("cp-2").ClientURL).Want(t, 2, "2 of 3 voters healthy")
}

func TestExpiredPeerCertificates(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	p.eventually(0, p.direct("check", "stop", "cp-1")...)
	reissue := func(notAfter time.Time) {
		for _, m := range p.Machines() {
			_, err := p.PKI.Issue(sandbox.CertSpec{CommonName: m.Name + "-peer", Hosts: []string{m.Address, "127.0.0.1"}, NotAfter: notAfter})
			p.must(err)
		}
	}
	reissue(time.Now().Add(-time.Minute))
	wantText(t, st.RunJSON(t, 2, p.direct("status")...).Finding(t, "certificate-expired").Message, "The peer certificate of cp-1")
	st.RunJSON(t, 3, p.direct("check", "stop", "cp-3")...).Finding(t, "cannot-return")
	st.RunJSON(t, 3, p.direct("remove", "cp-3", "--yes")...).Finding(t, "cannot-elect")

	reissue(time.Time{})
	st.Run(t, p.direct("check", "stop", "cp-3")...).Want(t, 0)
	p.must(p.member("cp-3").Restart(p.ctx()))
}

func TestClosedPeerPortsLeaveAHealthyClusterWorkable(t *testing.T) {
	p := withRelays(t, sandbox.Options{})
	p.lead("cp-1")
	p.eventually(0, p.direct("check", "stop", "cp-1")...)
	// The members keep the connections that they have.
	for _, r := range p.peer {
		r.closeToNewcomers()
	}
	wantNoFindings(t, p.direct("status")...)
	st.Run(t, p.direct("check", "stop", "cp-1")...).Want(t, 0, "Safe", "Not checked: the peer URL and peer certificate of cp-1, cp-2, cp-3")
	st.Run(t, p.direct("remove", "cp-1", "--yes")...).Want(t, 0, "Not checked")
}

func TestOnlyMemberWithTheDefaultPeerURL(t *testing.T) {
	p := lax(t, machines(1))
	p.needAddresses()
	_, err := p.member("cp-1").Client().MemberUpdate(p.ctx(), uint64(p.member("cp-1").ID()), []string{"http://localhost:12377"})
	p.must(err)
	p.add("cp-2", "b")
	file := p.inventory("cp-1", "cp-2")
	wantText(t, st.RunJSON(t, 2, "status", "-f", file).Finding(t, "peer-address-drift").Remedy, "quorate apply")
	want(t, "the first step", p.apply(0, file).Done()[0], "update-peer cp-1")
	p.wantMembers(0, "cp-1", "cp-2")
}
