package render

import (
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/quorate-etcd/quorate/internal/backup/catalog"
)

// Backups writes a store's backups, history by history, oldest first.
func (p *Printer) Backups(c catalog.Catalog, now time.Time) {
	for i, last := range c.Latest() {
		if i > 0 {
			p.Blank()
		}
		p.Text(0, Strong, historyName(last.History))
		table := Table{Header: []string{"BACKUP", "AGE", "REVISION", "SIZE", "ETCD"}, Optional: []string{"ETCD"}}
		for _, r := range c.Of(last.History) {
			table.Rows = append(table.Rows, []Cell{
				{Text: r.File}, {Text: age(r, now)}, number(uint64(r.Revision)), {Text: humanize.Bytes(uint64(r.Size))}, {Text: r.EtcdVersion},
			})
		}
		p.Table(table)
	}
}

// BackupChoices writes the last backups of several histories, numbered from 1.
func (p *Printer) BackupChoices(choices []catalog.Record, now time.Time) {
	table := Table{Header: []string{"NUMBER", "HISTORY", "AGE", "REVISION", "SIZE"}}
	for i, r := range choices {
		table.Rows = append(table.Rows, []Cell{
			{Text: strconv.Itoa(i + 1)}, {Text: historyName(r.History)}, {Text: age(r, now)}, number(uint64(r.Revision)), {Text: humanize.Bytes(uint64(r.Size))},
		})
	}
	p.Table(table)
}

// BackupOrigin says where a backup came from, as a sentence.
func BackupOrigin(path string, r catalog.Record, now time.Time) string {
	return fmt.Sprintf("%s is a backup of %s, from %s (age: %s).", path, historyName(r.History), r.Time.Format(time.RFC3339), age(r, now))
}

func historyName(h catalog.History) string {
	name := fmt.Sprintf("%s, cluster %s", h.Cluster, h.ClusterID)
	if h.Generation > 1 {
		name += fmt.Sprintf(", generation %d", h.Generation)
	}
	return name
}

func age(r catalog.Record, now time.Time) string {
	const day = 24 * time.Hour
	switch d := now.Sub(r.Time); {
	case d < -time.Minute:
		return "in the future"
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < day:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	default:
		return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
	}
}
