package rancher

import (
	"fmt"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// AfterRecovery implements [layout.Provider]. The supervisor keeps state of its
// own about the members, which only its own reset clears.
func (p Provider) AfterRecovery(root layout.Root, r layout.Recovered) []membership.Remedy {
	dataDir, err := p.dataDir(root)
	if err != nil {
		dataDir = p.defaultDataDir()
	}
	service, stop := "k3s", []string{"systemctl stop k3s"}
	if p == RKE2 {
		service, stop = "rke2-server", []string{"systemctl stop rke2-server", "rke2-killall.sh"}
	}
	db, start := membership.Quote(dataDir+"/server/db"), "systemctl start "+service
	return []membership.Remedy{
		r.KeepACopy(),
		{Text: fmt.Sprintf("%s has a procedure of its own. On every server", p), Commands: stop},
		{
			Text:     fmt.Sprintf("On the most current server, take `server:` out of /etc/rancher/%s/config.yaml, then", p),
			Commands: []string{fmt.Sprintf("%s server --cluster-reset", p), start},
		},
		{
			Text:     "On each other server, one at a time, point `server:` at that one, then",
			Commands: []string{fmt.Sprintf("mv %s %[1]s-before-recovery", db), start},
		},
	}
}
