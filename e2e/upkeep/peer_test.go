package upkeep_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestApplyMendsThePeerURLOfAMemberThatMoved(t *testing.T) {
	s := start(t, sandbox.Options{})
	old, there := s.Machine("cp-3").Address, st.AddMachine(t, s.ControlPlane, "there", "").Address
	if old == there {
		t.Skip("this host has only one loopback address")
	}
	issue := func(name string, hosts ...string) sandbox.KeyPair {
		pair, err := s.PKI.Issue(sandbox.CertSpec{CommonName: name, Hosts: append(hosts, "127.0.0.1")})
		s.must(err)
		return pair
	}
	file := st.WriteInventory(t, s.ControlPlane, sandbox.Inventory{Present: []string{"cp-1", "cp-2", "cp-3"}})
	st.WriteFile(t, file, strings.ReplaceAll(st.ReadFile(t, file), "address: "+old, "address: "+there))
	apply := func(code int) st.Report { return st.RunJSON(t, code, "apply", "--yes", "-f", file) }
	want(t, "steps while it works where it is", apply(0).Steps, nil)

	m, place := s.member("cp-3"), s.member("there")
	m.Kill()
	m.ClientURL, m.PeerURL, m.Server = place.ClientURL, place.PeerURL, issue("cp-3-moved", there)
	s.must(m.Start())
	st.Eventually(t, "its peers to miss it", func() error {
		if result := st.Run(t, "plan", "-f", file); !strings.Contains(result.Stdout, "does not name that address") {
			return errors.New(result.String())
		}
		return nil
	})
	refusal := apply(3).Finding(t, "peer-address-drift")

	issue("cp-3-peer", old, there)
	s.paste([]string{refusal.Commands[0] + " --yes"}).Want(t, 0).WantStderr(t, "cp-3 listens at "+place.PeerURL)
	members, err := s.Main().Members(s.ctx())
	s.must(err)
	for _, listed := range members {
		if listed.Name == "cp-3" && (listed.ID != uint64(m.ID()) || !slices.Equal(listed.PeerURLs, []string{place.PeerURL})) {
			t.Errorf("cp-3 is %v", listed)
		}
	}
	st.Run(t, "wait", "-f", file).Want(t, 0)
	st.Run(t, "status", "-f", file).Want(t, 0, "No findings")
	want(t, "steps of another run", apply(0).Steps, nil)
}
