//go:build e2e

package upkeep_test

import (
	"errors"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func release(t *testing.T, version string) sandbox.Options {
	return sandbox.Options{Launcher: sandbox.Process{Path: st.Tool(t, "etcd-"+version)}}
}

func TestUpgradeOfAnOldPatchWithAMemberInOneStore(t *testing.T) {
	opts := release(t, "3.5.21")
	opts.Flags = []string{"--quota-backend-bytes=100000000"}
	s := start(t, opts)
	want(t, "the quota, from the metrics", s.status(0).Clusters[0].Members[0].DBSizeQuota, 100000000)
	s.paste(s.report(0, "status").Finding(t, "known-faults").Commands).Want(t, 0, "may go from etcd 3.5.21 to 3.5.28")

	m := s.member("cp-2")
	m.Stop()
	db, err := bolt.Open(filepath.Join(m.DataDir, "member", "snap", "db"), 0o600, nil)
	s.must(err)
	s.must(errors.Join(db.Update(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte("members")).Put([]byte("dead"), []byte(`{"id": 57005, "name": "zombie", "peerURLs": ["http://127.0.0.1:1"]}`))
	}), db.Close()))
	s.must(m.Restart(s.ctx()))

	report := s.report(3, "check upgrade 3.7.4")
	want(t, "obstacles", len(report.Refusals), 3)
	report.Finding(t, "skips-minor-version")
	wantText(t, report.Finding(t, "patch-too-old").Message, "3.5.32")
	wantText(t, report.Finding(t, "member-stores-differ").Message, "inside cp-2", "zombie dead")
}

func TestUpgradeOfTheNewestPatch(t *testing.T) {
	s := start(t, release(t, "3.5.36"))
	s.run("check upgrade 3.6.17").Want(t, 0, "Safe: main may go from etcd 3.5.36 to 3.6.17", "Not checked: whether cp-1, cp-2, cp-3 start with flags")
}

func TestUpgradeDuringADowngrade(t *testing.T) {
	s := start(t, release(t, "3.6.17"))
	st.Eventually(t, "the downgrade to be enabled", func() error {
		_, err := s.client().Downgrade(s.ctx(), clientv3.DowngradeEnable, "3.5")
		return err
	})
	shell := st.NewShell(t)
	shell.Provide("etcdctl")
	shell.Run(s.report(3, "check upgrade 3.7.4").Finding(t, "downgrade-in-progress").Commands[0]).Want(t, 0)
	st.Eventually(t, "a yes", func() error {
		if result := s.run("check upgrade 3.7.4"); result.Code != 0 {
			return errors.New(result.String())
		}
		return nil
	})
}

func TestUpgradeOfEtcd34(t *testing.T) {
	opts := release(t, "3.4.16")
	opts.Fsync, opts.Machines = true, sandbox.Machines(1)
	s := start(t, opts)
	s.run("check upgrade 3.5.36").Want(t, 0)
	s.must(s.Main().EnableAuth(s.ctx(), "admin", "secret"))
	s.report(3, "check upgrade 3.5.36 --user=admin:secret").Finding(t, "auth-blocks-upgrade")
}
