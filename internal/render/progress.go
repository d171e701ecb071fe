package render

import (
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// A wait is written again when its figures have moved, and otherwise only often
// enough to show that the run is alive.
const (
	progressEvery = time.Second
	reminderEvery = 15 * time.Second
)

// Progress writes a run's events as they happen.
type Progress struct {
	printer *Printer

	step    planner.Step
	waiting string
	// settings are those that were last shown for the step.
	settings membership.Settings
	since    time.Time // when the wait began
	shown    time.Time // when it was last written
}

// NewProgress returns a Progress that writes to p.
func NewProgress(p *Printer) *Progress { return &Progress{printer: p} }

// Notify writes one event.
func (g *Progress) Notify(e reconcile.Event) {
	p := g.printer
	if e.Step.Action != "" && !e.Step.Same(g.step) {
		g.step, g.waiting = e.Step, ""
		p.Text(0, Strong, "-> "+e.Step.String())
		g.settings = membership.Settings{}
	}
	if e.Kind == reconcile.Waiting && e.Step.Settings != nil && e.Step.Waits() {
		g.showSettings(e.Step)
	}
	switch e.Kind {
	case reconcile.StepBegan:
	case reconcile.StepDone:
		p.Text(3, Good, "done")
		if effect := advice.Effect(e.Step); effect != "" {
			p.Text(3, Plain, effect)
		}
	case reconcile.StepFailed:
		p.Text(3, Bad, "failed")
	case reconcile.Waiting:
		g.wait(e.For)
	case reconcile.LockLost:
		p.Text(0, Bad, "The lock was lost, or can no longer be renewed. The command continues, but others can now stop or remove members.")
	}
}

// showSettings writes them again if they change: etcd exits on an initial cluster
// that lists a member who has gone.
func (g *Progress) showSettings(step planner.Step) {
	switch g.settings {
	case *step.Settings:
		return
	case membership.Settings{}:
		g.printer.Textf(3, Plain, "Start etcd on %s. Use an empty data directory, the usual listen URLs and certificates, and these environment variables:", step.Machine.Name)
	default:
		g.printer.Textf(3, Warn, "The members have changed. Start etcd on %s with these settings instead:", step.Machine.Name)
	}
	g.settings = *step.Settings
	g.printer.Verbatim(5, EnvFile.Format(step.Settings.List()))
}

func (g *Progress) wait(what string) {
	withoutFigures := func(s string) string { return strings.Join(strings.FieldsFunc(s, unicode.IsDigit), "") }
	text := "waiting for " + what
	switch quiet := time.Since(g.shown); {
	case withoutFigures(what) != withoutFigures(g.waiting):
		g.since = time.Now()
	case what != g.waiting && quiet >= progressEvery, quiet >= reminderEvery:
		text += ", " + time.Since(g.since).Round(time.Second).String() + " so far"
	default:
		return
	}
	g.waiting, g.shown = what, time.Now()
	g.printer.Text(3, Faint, text)
}

// Meter writes how far a transfer has come.
type Meter struct {
	printer *Printer
	shown   time.Time
	ended   bool
}

// Update writes a line at the start and at the end, and one a second between.
func (m *Meter) Update(done, total uint64) {
	if total > 0 && !m.ended && (done == total || time.Since(m.shown) >= progressEvery) {
		m.shown, m.ended = time.Now(), done == total
		m.printer.Textf(3, Faint, "%s of %s (%d%%)", humanize.Bytes(done), humanize.Bytes(total), done*100/total)
	}
}

// NewMeter returns a Meter that writes to p.
func NewMeter(p *Printer) *Meter { return &Meter{printer: p} }
