package rancher

import (
	"fmt"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// OwnsData implements [layout.Provider]. The supervisor keeps state of its own
// about the members, which only its own reset clears.
func (Provider) OwnsData() bool { return true }

// AfterRecovery implements [layout.Provider].
func (p Provider) AfterRecovery(root layout.Root, r layout.Recovered) []membership.Remedy {
	dataDir, _ := p.dataDir(root) // its best guess will do
	service, killAll := p.service()
	stop := append([]string{"systemctl stop " + service}, killAll...)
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
