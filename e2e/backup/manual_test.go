//go:build e2e

package backup_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/e2e/rig"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestManual(t *testing.T) {
	t.Parallel()
	cp := startEtcd(t)
	etcd, dir, remote := cp.Main(), filepath.Join(t.TempDir(), "etcd"), inBucket(t, "backups")
	substitutions := map[string]string{"/var/backups/etcd": dir, "https://s3.example.org": "https://" + rig.S3Address}
	page := manual.Open(t, substitutions)
	shell := st.NewShell(t).With(cp.ClientCert.ClientEnv()...).With("ETCDCTL_ENDPOINTS=" + etcd.Endpoints()[0])
	shell.Provide("age", "age-keygen", "etcdutl")
	shell.Link("ca.crt", s3(t).CAFile)

	save := page.Commands(manual.BackupSave)
	unwrapped(shell.Run(save[0])).Want(t, 0, "Saved and verified", "main at revision 2")
	shell.Run(save[1]).Want(t, 0, "main, cluster "+etcd.ID.String(), "AGE", "REVISION", "SIZE")
	shell.Run(save[2]).Want(t, 0, "Verified")

	shell.Run(strings.Join(page.Commands(manual.BackupS3), "\n")).Want(t, 0, "Saved and verified s3://backups/prod/main-")
	remote.run(t, "backup", "verify", remote.location).Want(t, 0, "revision 2")

	put(t, etcd, "owner", "the newest")
	shell.Run(strings.Join(page.Commands(manual.BackupEncrypt), "\n")).Want(t, 0, "2 of 2 backups are verified")
	put(t, etcd, "owner", "nobody")
	cp.Kill("cp-1")

	restore := page.Commands(manual.BackupRestore)
	unwrapped(shell.Run(restore[0])).Want(t, 0, ".db.age is a backup of main")
	shell.Run(restore[1]).Want(t, 0)
	wantServes(t, etcd, filepath.Join(shell.Dir, "recovered"), "owner", "the newest")

	encrypted, err := filepath.Glob(dir + "/*.age")
	st.Check(t, err)
	substitutions["/var/backups/etcd/main-20260301T060000.000Z-5f3a9c01.db.age"] = encrypted[0]
	shell.StandIn("quorate", "exit 1")
	shell.Run(strings.Join(page.Commands(manual.BackupByHand), "\n")).Want(t, 0)
	wantServes(t, etcd, filepath.Join(shell.Dir, "restored"), "owner", "the newest")
}
