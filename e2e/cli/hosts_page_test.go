package cli_test

import (
	"testing"

	"github.com/quorate-etcd/quorate/e2e/manual"
	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/inventory"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestHostsPage(t *testing.T) {
	text := "apiVersion: quorate/v1\nkind: ControlPlane\n" + manual.Open(t, nil).Block(manual.HostsReaching, "yaml")
	file, err := inventory.Parse(document.File{Name: "inventory.yaml", Data: []byte(text)}, "/site")
	st.Check(t, err)
	want(t, "ssh", file.SSH, &inventory.SSH{Dir: "/site", User: "admin", Args: []string{"-F", "./ssh_config"}})
	want(t, "sshHost", file.Machines[0].SSHHost, "cp-1.example.org")
}
