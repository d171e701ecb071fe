package advice

import (
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// talosctl is an etcdctl command as Talos spells it, sent to a member that answers.
func talosctl(c *membership.Cluster, words ...string) string {
	node := "ADDRESS"
	if m := seq.Find(c.Members, (*membership.MemberState).HealthyVoter); m != nil {
		node = membership.ParseAddress(m.URL).Host
	}
	return shell.Command("talosctl etcd", slices.Concat(words, []string{"--nodes", node}), "")
}
