package kops

import (
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// OwnsData implements [layout.Provider]. etcd-manager chooses the data directory
// and the members itself, so only its own restore will do.
func (Provider) OwnsData() bool { return true }

// AfterRecovery implements [layout.Provider].
func (Provider) AfterRecovery(_ layout.Root, r layout.Recovered) []membership.Remedy {
	const ctl = `etcd-manager-ctl --backup-store="$KOPS_STATE_STORE/$KOPS_CLUSTER_NAME/backups/etcd/main" `
	return []membership.Remedy{
		r.KeepACopy(),
		{Text: "kops has a procedure of its own, which needs a majority of the control-plane machines running. Replace lost ones first"},
		{Text: "Choose a backup. Writes made after it are lost", Commands: []string{ctl + "list-backups"}},
		{Text: "Ask for it, and do the same for each other etcd cluster", Commands: []string{ctl + "restore-backup NAME"}},
		{Text: "Restart the etcd-manager containers on every control-plane machine, then", Commands: []string{r.Invocation.Command("status")}},
	}
}
