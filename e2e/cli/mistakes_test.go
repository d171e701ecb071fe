package cli_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// The advice for lost quorum is to stop every member, so no slip in the way to a
// healthy cluster may be taken for it.
func TestSlipsAreNotLostQuorum(t *testing.T) {
	secure := lax(t, machines(1))
	plain := st.Start(t, sandbox.Options{Machines: sandbox.Machines(1), Plain: true}).Main().Member("cp-1")
	url := secure.member("cp-1").ClientURL
	status := func(endpoint string, more ...string) st.Result {
		return st.Run(t, append([]string{"status", "--endpoints", endpoint}, more...)...)
	}

	status(strings.Replace(plain.ClientURL, "http:", "https:", 1)).Want(t, 1, "http:// URLs")
	status(strings.Replace(url, "https:", "http:", 1)).Want(t, 1, "https:// URLs")
	status(url).Want(t, 1, "--cacert must be")
	status(url, "--cacert", secure.ClientCert.CAFile).Want(t, 1, "certificate")

	for _, patience := range []string{"1ms", "2ms", "5ms", "10ms", "20ms"} {
		if result := st.Run(t, secure.direct("status", "--probe-timeout", patience)...); result.Code == 4 {
			t.Errorf("with %s to answer: %s", patience, result)
		}
	}
}

// After a recovery a newcomer is sent the whole database, and gives its name well
// before it serves clients. An old member is apt to be started on its old data.
func TestGrowingBackAfterARecovery(t *testing.T) {
	p := lax(t, sandbox.Options{Machines: sandbox.Machines(3), Plain: true})
	survivor, old, out := p.member("cp-1"), p.member("cp-2"), filepath.Join(t.TempDir(), "new")
	p.Kill("cp-1", "cp-2", "cp-3")
	next := runRescue(t, 0, "recover", "--data-dir", survivor.DataDir, "--out", out, "--yes").Result.NextSteps
	p.must(survivor.StartFrom(out))
	p.must(survivor.WaitReady(p.ctx()))
	p.paste(next[1].Commands)

	join := []string{"join", "--yes", "--name", "cp-2", "--endpoints", survivor.ClientURL, "--peer-url", old.PeerURL, "--client-url", old.ClientURL}
	settings := st.Run(t, append(join, "--no-wait")...).Want(t, 0).Stdout
	p.must(old.Start())
	st.Eventually(t, "cp-2 to reply to peers", func() error {
		_, err := st.Fetch(t, old.PeerURL+"/members", nil)
		return err
	})
	wantText(t, st.RunJSON(t, 3, append(join, briefProbes)...).Finding(t, "stale-data").Remedy, "move its data directory aside")

	p.must(old.Wipe())
	p.must(old.Join(p.ctx(), strings.Fields(settings)))
	st.Eventually(t, "cp-2 to give its name", func() error {
		list, err := survivor.Client().MemberList(p.ctx())
		if err == nil && !slices.ContainsFunc(list.Members, func(m *pb.Member) bool { return m.Name == "cp-2" }) {
			err = errors.New("it has none")
		}
		return err
	})
	st.Run(t, append(join, "--probe-timeout=2s")...).Want(t, 0).WantStderr(t, "promote cp-2")
}
