package cli_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestRefusedConnectionIsKnownAtOnce(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	args := p.direct("status", "--probe-timeout", "1h") // waiting at all would hang the test
	p.Kill("cp-3")
	member := st.RunJSON(t, 2, args...).Member(t, "cp-3")
	want(t, "health", member.Health+": "+member.Detail, "down: connection refused")
}

func TestStatusWithoutQuorum(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	args := p.direct("status", briefProbes)
	p.Kill("cp-2", "cp-3")

	report := st.RunJSON(t, 4, args...)
	want(t, "quorum", report.Clusters[0].Quorum, false)
	want(t, "survivor", report.Member(t, "cp-1").Health, "isolated")
	wantText(t, report.Finding(t, "no-quorum").Remedy, "Bring back one of cp-2, cp-3")
	report.Finding(t, "stale-view")
	st.Run(t, append([]string{"remove", "cp-3", "--yes"}, args[1:]...)...).Want(t, 4, "lost quorum", "Nothing was changed")

	p.Kill("cp-1")
	st.Run(t, args...).Want(t, 1).WantStderr(t, "connection refused") // nobody is left to give evidence
}

func TestExpiredCertificates(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	expiry := time.Now().Add(-48 * time.Hour).UTC()
	date := expiry.Format(time.DateOnly)

	old, err := p.PKI.Issue(sandbox.CertSpec{CommonName: "old", NotAfter: expiry})
	p.must(err)
	file := p.inventory("cp-1")
	report := p.apply(1, file, "--cert", old.CertFile, "--key", old.KeyFile)
	wantText(t, report.Error, old.CertFile, "expired on "+date)
	report.Finding(t, "certificate-expired")

	soon, err := p.PKI.Issue(sandbox.CertSpec{CommonName: "soon", NotAfter: time.Now().Add(72 * time.Hour)})
	p.must(err)
	st.RunJSON(t, 2, "status", "-f", file, "--cert", soon.CertFile, "--key", soon.KeyFile).Finding(t, "certificate-expiring")

	for _, name := range []string{"cp-2", "cp-3"} {
		m := p.member(name)
		m.Server, err = p.PKI.Issue(sandbox.CertSpec{CommonName: name + "-old", Hosts: []string{m.Machine.Address}, NotAfter: expiry})
		p.must(err)
		m.Kill()
		p.must(m.Start())
		st.Eventually(t, name+" to show its expired certificate", func() error {
			var report st.Report
			st.Run(t, "status", "-o", "json", "-f", file).JSON(t, &report)
			if !report.Clusters[0].Quorum || !strings.Contains(report.Member(t, name).Detail, "expired") {
				return errors.New("not yet")
			}
			return nil
		})
	}
	report = p.apply(3, file)
	for _, name := range []string{"cp-2", "cp-3"} {
		want(t, "health", report.Member(t, name).Health, "unverified")
		wantText(t, report.Member(t, name).Detail, name+"-old", date)
	}
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
}

func TestAnswerOfAnotherMemberDoesNotCount(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	c := p.member("cp-3")
	c.ListenClientURLs, c.ClientURL = c.ClientURL, p.member("cp-2").ClientURL
	c.Kill()
	p.must(c.Start())
	args := p.direct("status")
	st.Eventually(t, "cp-3 to advertise cp-2's URL", func() error {
		members, err := p.Main().Members(p.ctx())
		for _, m := range members {
			if m.GetName() == "cp-3" && m.GetClientURLs()[0] == c.ClientURL {
				return err
			}
		}
		return errors.Join(err, errors.New("not yet"))
	})
	c.Kill()

	report := st.RunJSON(t, 2, args...)
	want(t, "health", report.Member(t, "cp-3").Health, "foreign")
	want(t, "healthy voters", report.Clusters[0].HealthyVoters, 2)
	st.Run(t, append([]string{"remove", "cp-2", "--yes"}, args[1:]...)...).Want(t, 3, "cp-3 is foreign")
}

func TestLivePeerPortKeepsAMember(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	c := p.member("cp-3")
	c.ListenClientURLs = "http://" + c.Machine.Address + ":0" // anywhere but where it says
	c.Kill()
	p.must(c.Start())
	file := p.inventory("cp-1", "cp-2")
	st.Eventually(t, "cp-3's peer port to reply", func() error {
		if out := st.Run(t, "status", "-f", file); !strings.Contains(out.Stdout, "unverified") {
			return errors.New(out.Stdout)
		}
		return nil
	})

	wantText(t, p.apply(3, file).Finding(t, "unverified-member").Message, "peer port replies")
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
	p.apply(0, p.inventory("cp-1", "cp-2", "cp-3-"))
	p.wantMembers(0, "cp-1", "cp-2")
}

func TestWipedMemberThatFormedItsOwnCluster(t *testing.T) {
	p := lax(t, machines(4))
	p.lead("cp-2")
	stray := p.member("cp-1") // the first endpoint, so the first to be believed
	p.must(stray.Wipe())
	stray.InitialCluster, stray.InitialClusterState = "", ""
	p.must(stray.Restart(p.ctx()))
	file := p.inventory("cp-1", "cp-2", "cp-3", "cp-4-")

	report := p.apply(3, file)
	want(t, "cluster", report.Clusters[0].ID, p.Main().ID.String())
	want(t, "steps", len(report.Steps), 0)
	p.paste(report.Finding(t, "foreign-cluster").Commands)
	p.wantMembers(0, "cp-1", "cp-2", "cp-3", "cp-4")
}

func TestPinnedIDRefusesAnotherCluster(t *testing.T) {
	p := lax(t, machines(2))
	file := st.WriteInventory(t, p.ControlPlane, sandbox.Inventory{Present: []string{"cp-1"}, PinIDs: true})
	st.WriteFile(t, file, st.Edited(t, file, p.Main().ID.String(), "abc123"))

	wantText(t, p.apply(3, file).Error, "abc123", p.Main().ID.String())
	st.RunJSON(t, 3, "remove", "cp-2", "--yes", "-f", file).Finding(t, "foreign-cluster")
	p.wantMembers(0, "cp-1", "cp-2")
}

func TestAlarms(t *testing.T) {
	for alarm, code := range map[pb.AlarmType]string{pb.AlarmType_NOSPACE: "alarm-nospace", pb.AlarmType_CORRUPT: "alarm-corrupt"} {
		t.Run(code, func(t *testing.T) {
			p := lax(t, machines(3))
			p.lead("cp-1")
			id := p.member("cp-3").ID()
			p.raise(alarm, id)

			want(t, "member", st.RunJSON(t, 2, p.direct("status")...).Finding(t, code).Member, id.String())
			st.Run(t, p.direct("remove", "cp-3", "--yes")...).Want(t, 3, "--no-lock")
			if alarm == pb.AlarmType_CORRUPT {
				want(t, "health", p.apply(3, p.inventory("cp-1", "cp-2"), "--no-lock").Member(t, "cp-3").Health, "corrupt")
			}
			st.Run(t, p.direct("remove", "cp-3", "--yes", "--no-lock")...).Want(t, 0)
			report := st.RunJSON(t, 2, p.direct("status")...)
			want(t, "voters", report.Clusters[0].Voters, 2)
			wantText(t, report.Finding(t, code).Message, "has since left")
		})
	}
}

func TestAuthentication(t *testing.T) {
	const password = "pass:word"
	p := lax(t, machines(3))
	p.lead("cp-3")
	p.must(p.Main().EnableAuth(p.ctx(), "admin", password))
	p.add("cp-4", "c")
	file := p.inventory("cp-1", "cp-2", "cp-4")

	st.Run(t, "status", "-f", file, "--user", "admin:wrong").Want(t, 1).WantStderr(t, "authentication failed")
	st.Run(t, "status", "-f", file, "--user", "admin").Want(t, 1).WantStderr(t, "ETCDCTL_PASSWORD")
	st.Run(t, "apply", "--yes", "-f", file).Want(t, 1).WantStderr(t, "--user")
	status := st.Run(t, "status", "-f", file, "--user", "admin:"+password).Want(t, 2, "--user admin")
	if strings.Contains(status.Stdout+status.Stderr, password) {
		t.Fatalf("the password was printed:\n%s", status)
	}

	// A learner cannot check a password, and is still observed.
	p.apply(0, file, "--user", "admin", "--password", password)
	p.wantMembers(0, "cp-1", "cp-2", "cp-4")
}

func TestLearnerIsEnoughOfAnEndpoint(t *testing.T) {
	p := lax(t, sandbox.Options{Machines: sandbox.Machines(1), Plain: true, Clusters: []sandbox.ClusterSpec{{Name: "main", ClientPort: 12379, PeerPort: 12380}}})
	p.needAddresses()
	p.add("cp-2", "b")
	st.StartLearner(t, p.Main(), "cp-2")
	st.Eventually(t, "the learner to lead to the voter", func() error {
		if out := st.Run(t, "status", "--endpoints", p.member("cp-2").ClientURL); out.Code != 0 || !strings.Contains(out.Stdout, "1 of 1 voter healthy") {
			return errors.New(out.String())
		}
		return nil
	})
}

func TestMachineWithANewAddress(t *testing.T) {
	p := lax(t, machines(3))
	p.needAddresses()
	p.lead("cp-1")
	p.add("spare", "c")
	moved, old := p.Machine("spare").Address, p.Machine("cp-3").Address
	p.Kill("cp-3")
	file := p.inventory("cp-1", "cp-2", "cp-3")
	st.WriteFile(t, file, st.Edited(t, file, old, moved))

	wantText(t, st.RunJSON(t, 2, "status", "-f", file).Finding(t, "peer-address-drift").Remedy, p.member("spare").PeerURL, "quorate apply")
	st.Run(t, "apply", "--yes", "-f", file).Want(t, 0, "update-peer", "Not checked: that cp-3 listens at "+p.member("spare").PeerURL)
	want(t, "steps", len(p.apply(0, file).Steps), 0)
}
