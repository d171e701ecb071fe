package kops

import (
	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// AfterRecovery implements [layout.Recovery].
//
// etcd-manager chooses the data directory and the members itself,
// so only its own restore will do.
func (Reader) AfterRecovery(root layout.Root, r layout.Recovered) []advice.Remedy {
	ctl := "etcd-manager-ctl --backup-store=" + backupStore(root) + " "
	return []advice.Remedy{
		r.KeepACopy(),
		{Text: "kops has its own procedure. It needs a majority of the control-plane machines running, so replace lost ones first"},
		{Text: "Choose a backup. Writes made after it are lost", Commands: []string{ctl + "list-backups"}},
		{Text: "Request the restore. Do the same for every other etcd cluster", Commands: []string{ctl + "restore-backup NAME"}},
		{Text: "Restart the etcd-manager containers on every control-plane machine, then", Commands: []string{r.Invocation.Command("status")}},
	}
}

// backupStore is where main's backups are, as a word for a shell. It is kops's
// default unless the host's manager says otherwise.
func backupStore(root layout.Root) string {
	manifests, _ := managerManifests(root) // a host in need of recovery may have none
	if main := find(manifests, func(m managerManifest) bool { return m.cluster == "main" }); main.path != "" {
		file, _ := root.Read(main.path) // nor one that can be read
		if store := readManager(main.cluster, string(file.Data)).backupStore; store != "" {
			return shell.Quote(store)
		}
	}
	return `"$KOPS_STATE_STORE/$KOPS_CLUSTER_NAME/backups/etcd/main"`
}
