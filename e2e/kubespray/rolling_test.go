//go:build e2e

package kubespray_test

import (
	"path/filepath"
	"testing"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
	"github.com/quorate-etcd/quorate/internal/shell"
)

func TestRollingPlay(t *testing.T) {
	t.Parallel()
	cp := st.Start(t, sandbox.Options{})
	sh := st.NewShell(t).With("LC_ALL=C.UTF-8", "ANSIBLE_PIPELINING=true",
		"ETCDCTL_ENDPOINTS="+cp.Main().Member("cp-1").ClientURL, "ETCDCTL_CACERT="+cp.ClientCert.CAFile, "ETCDCTL_CERT="+cp.ClientCert.CertFile, "ETCDCTL_KEY="+cp.ClientCert.KeyFile)
	sh.Provide("ansible-playbook")
	st.WriteFile(t, filepath.Join(sh.Dir, "rolling.yml"), st.ReadFile(t, filepath.Join(st.Root(t), "examples/reboot/rolling.yml")))
	st.WriteFile(t, filepath.Join(sh.Dir, "hosts.ini"),
		"[etcd]\ncp-[1:3]\n[etcd:vars]\nansible_connection=local\nansible_become=false\nansible_python_interpreter={{ ansible_playbook_python }}\n")
	// The work notes who is reserved meanwhile, and fails on the second host.
	log := filepath.Join(sh.Dir, "work.log")
	st.WriteFile(t, filepath.Join(sh.Dir, "patch.yml"), `- ansible.builtin.shell: |
    quorate status | grep -F '(reserved)' | grep -o 'cp-.' >>`+shell.Quote(log)+`
    test {{ machine }} != cp-2
`)

	sh.Run(manual.Open(t, nil).Commands(manual.RebootsAnsible)[0]).Want(t, 2)
	if got := st.ReadFile(t, log); got != "cp-1\ncp-2\n" {
		t.Errorf("reserved during the work: %q", got)
	}
	sh.Run("quorate check stop cp-3").Want(t, 3, "cp-2 is reserved by ansible")
}
