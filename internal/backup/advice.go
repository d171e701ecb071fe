package backup

import (
	"fmt"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/backup/catalog"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Findings returns what is wrong with a store's files.
func (l Listing) Findings() []advice.Finding {
	var findings []advice.Finding
	for _, f := range l.Flawed {
		findings = append(findings, advice.Finding{
			Code: codeDamaged, Severity: advice.Warning, Cluster: f.Cluster, Message: l.Describe(f),
			Remedy: advice.Remedy{Text: "Such a backup is never counted and never pruned. If you cannot repair it, delete the file and its .json record"},
		})
	}
	for _, file := range l.Unfinished {
		findings = append(findings, advice.Finding{
			Code: codeUnfinished, Severity: advice.Info, Message: l.Store.Locate(file) + " has no record, so it is not a backup",
			Remedy: advice.Remedy{Text: "A save is still running, or was killed. quorate never prunes this file"},
		})
	}
	return findings
}

// Describe says what is wrong with a backup.
func (l Listing) Describe(f catalog.Flaw) string {
	return fmt.Sprintf("%s is damaged: %s", l.Store.Locate(f.File), f.Problem)
}

// Stale returns a finding if the cluster has no whole backup from the last maxAge.
// For no name it checks each cluster of the store, of which there must be one.
func (l Listing) Stale(only string, now time.Time, maxAge time.Duration) []advice.Finding {
	var findings []advice.Finding
	add := func(cluster, format string, args ...any) {
		findings = append(findings, advice.Finding{
			Code: codeStale, Severity: advice.Critical, Cluster: cluster, Message: fmt.Sprintf(format, args...),
			Remedy: advice.Remedy{Text: "Look at the log of the timer or CronJob that runs quorate backup save, and at the clock of its host"},
		})
	}
	clusters := []string{only}
	if only == "" {
		if clusters = l.Clusters(); len(clusters) == 0 {
			add("", "%s has no backup", l.Store.Locate(""))
		}
	}
	for _, cluster := range clusters {
		switch newest, found := l.Newest(cluster, now); {
		case !found:
			add(cluster, "%s has no backup of %s that is whole and from the past", l.Store.Locate(""), cluster)
		case now.Sub(newest.Time) > maxAge:
			add(cluster, "The newest backup of %s is %s old, and --max-age is %s", cluster, now.Sub(newest.Time).Round(time.Second), maxAge)
		}
	}
	return findings
}

// Warnings returns what to know about a new backup.
func Warnings(r catalog.Record, place catalog.Placement) []advice.Finding {
	var findings []advice.Finding
	add := func(code advice.Code, remedy, format string, args ...any) {
		findings = append(findings, advice.Finding{
			Code: code, Severity: advice.Warning, Cluster: r.Cluster, Message: fmt.Sprintf(format, args...), Remedy: advice.Remedy{Text: remedy},
		})
	}
	const (
		kept       = "This backup starts a new history, and --keep never prunes the earlier ones"
		unexpected = kept + ". If nobody restored the cluster, it may have lost its data"
	)
	switch before := place.Previous; place.Break {
	case catalog.NewID:
		add(codeNewHistory, unexpected, "The cluster's ID was %s at the last backup, and is now %s", before.ClusterID, r.ClusterID)
	case catalog.WentBack:
		add(codeNewHistory, unexpected, "The cluster went back: from revision %d and raft index %d at the last backup, to revision %d and raft index %d",
			before.Revision, before.RaftIndex, r.Revision, r.RaftIndex)
	case catalog.Unreadable:
		add(codeNewHistory, kept, "The last backup's record cannot be read, so quorate cannot tell if the cluster went back")
	case catalog.Unbroken:
	}
	if r.Revision == 1 {
		add(codeEmpty, "If it should have data, check the endpoints, and that its members did not start on empty disks", "The cluster has never had a key")
	}
	return findings
}

// Candidates returns the last backup of each history of the listing, which is what a
// recovery can choose from.
func (l Listing) Candidates() ([]catalog.Record, error) {
	// Passing over a damaged backup would quietly lose writes, or a whole history.
	latest := l.Latest()
	for _, f := range l.Flawed {
		if !l.Supersedes(f) {
			return nil, refuseDamaged(f.Cluster, l.Describe(f), append([]string{"It may be the newest backup"}, l.offer(latest)...)...)
		}
	}
	return latest, nil
}

func refuseDamaged(cluster, summary string, details ...string) error {
	return &advice.Refusal{
		Outcome: advice.Refused, Code: codeDamaged, Cluster: cluster, Summary: summary, Details: details,
		Remedy: advice.Remedy{Text: "To use another backup, give its own path. quorate backup verify shows which of a store's are whole"},
	}
}

// Ambiguous is the refusal to choose among candidates.
func (l Listing) Ambiguous(candidates []catalog.Record) error {
	remedy := "Give the path of one backup in place of the store"
	if candidates[0].Cluster != candidates[len(candidates)-1].Cluster {
		remedy += ", or pass --cluster"
	}
	return &advice.Refusal{
		Outcome: advice.Refused, Code: codeAmbiguous, Details: l.offer(candidates), Remedy: advice.Remedy{Text: remedy},
		Summary: fmt.Sprintf("%s has backups of %d histories, and the latest need not be the one with your data", l.Store.Locate(""), len(candidates)),
	}
}

func (l Listing) offer(candidates []catalog.Record) []string {
	return seq.Map(candidates, func(r catalog.Record) string {
		return fmt.Sprintf("%s is the last of %s with ID %s, at revision %d, from %s", l.Store.Locate(r.File), r.Cluster, r.ClusterID, r.Revision, r.Time.Format(time.RFC3339))
	})
}
