package rancher

import (
	"fmt"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// AfterRecovery implements [layout.Recovery].
//
// The supervisor keeps state of its own about the members,
// which only its own reset clears.
func (p Distribution) AfterRecovery(root layout.Root, r layout.Recovered) []advice.Remedy {
	s, err := p.readServer(root)
	if err != nil {
		s.unread = err // its best guess will do, and the steps say what to add
	}
	if endpoint := s.externalDatastore(root); endpoint.Text != "" {
		return []advice.Remedy{{Text: fmt.Sprintf("This %s server's datastore is external, so its own reset does not apply. "+
			"Start etcd as %s on %s, and confirm that datastore-endpoint in %s names it", p, r.Name, r.Out, endpoint.File)}}
	}
	survivor := "MOST-CURRENT-SERVER"
	if len(r.PeerURLs) > 0 {
		if peer, ok := layout.ParseEndpoint(r.PeerURLs[0]); ok && !peer.Localhost() {
			survivor = peer.Host
		}
	}
	reset := "On the most current server, reset the cluster. " + s.resetCaveat()
	if join := s.option("server"); join.Text != "" {
		reset += ". If `server` in " + join.File + " names a server that will not come back, remove that line"
	}
	db, start := shell.Quote(s.dir()+"/db"), s.systemctl("start")
	return []advice.Remedy{
		r.KeepACopy(),
		{Text: fmt.Sprintf("%s has its own procedure. On every server", p), Commands: s.stop("stop")},
		{Text: reset, Commands: []string{s.reset(), start}},
		{
			Text:     "On each other server, one at a time, " + s.joinSettings(survivor) + ". Then",
			Commands: []string{fmt.Sprintf("mv %s %[1]s-before-recovery-$(date +%%Y%%m%%d-%%H%%M%%S)", db), start},
		},
	}
}
