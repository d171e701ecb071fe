package render

import (
	"cmp"
	"time"

	"github.com/quorate-etcd/quorate/internal/history"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// History writes one cluster's records.
func (p *Printer) History(cluster string, records []history.Record) {
	p.Text(0, Strong, cluster)
	if len(records) == 0 {
		p.Text(2, Plain, "No step has been recorded.")
		return
	}
	t := Table{Header: []string{"TIME (UTC)", "ACTION", "MEMBER", "WHO", "COMMAND", "WHY"}, Prose: true}
	for _, r := range records {
		action := Cell{string(r.Action), Strong}
		if r.State != reconcile.Done {
			action = Cell{string(r.Action) + " (" + string(r.State) + ")", Bad}
		}
		t.Rows = append(t.Rows, []Cell{
			{r.Time.UTC().Format(time.DateTime), Faint}, action, {Text: cmp.Or(r.Name, none)}, {Text: r.User + "@" + r.Host}, {Text: r.Command}, {Text: r.Reason},
		})
	}
	p.Table(t)
}
