package controller

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/quorate-etcd/quorate/internal/advice"
)

const (
	// A lasting condition is said again after repeatInterval, since Events expire
	// in an hour, or after rewordInterval if its details have changed.
	repeatInterval = 20 * time.Minute
	rewordInterval = time.Minute
)

// A notice is one Event and its line in the log.
type notice struct {
	object  *corev1.ObjectReference
	warning bool
	reason  reason
	message string
	// topic tells apart lasting conditions of one object and reason.
	topic string
	// refusal is the code to count, if the notice is of a refusal.
	refusal advice.Code
}

// A reporter tells of one control plane, from one goroutine. Outside its term it writes
// no Events, and logs only what is wrong with etcd.
type reporter struct {
	recorder record.EventRecorder
	log      *slog.Logger
	tracker  *tracker
	term     term
	said     map[string]*saying
}

type saying struct {
	message string
	at      time.Time
	current bool
}

func newReporter(recorder record.EventRecorder, log *slog.Logger, tracker *tracker, t term) *reporter {
	return &reporter{recorder: recorder, log: log, tracker: tracker, term: t, said: map[string]*saying{}}
}

// announce tells of something that has happened.
func (r *reporter) announce(n notice) { n.emit(r.recorder, r.log) }

func (n notice) emit(recorder record.EventRecorder, log *slog.Logger) {
	kind := corev1.EventTypeNormal
	if n.warning {
		kind = corev1.EventTypeWarning
	}
	recorder.Event(n.object, kind, string(n.reason), n.message)
	n.write(log)
}

func (n notice) write(log *slog.Logger) {
	level := slog.LevelInfo
	if n.warning {
		level = slog.LevelWarn
	}
	log.Log(context.Background(), level, n.message, "reason", n.reason, "object", n.object.Kind+"/"+n.object.Name)
}

// state tells of a condition that is found in pass after pass, when it is new.
func (r *reporter) state(n notice) {
	tell := r.announce
	if !r.term.current() {
		if n.reason == reasonHeld || n.reason == reasonRefused {
			return
		}
		tell = func(n notice) { n.write(r.log) }
	}
	key := fmt.Sprint(n.object.Kind, "/", n.object.Name, "/", n.reason, "/", n.topic, "/", n.refusal)
	last := r.said[key]
	if last == nil && n.refusal != "" {
		r.tracker.refused(n.refusal)
	}
	if last == nil || time.Since(last.at) > repeatInterval || last.message != n.message && time.Since(last.at) > rewordInterval {
		last = &saying{message: n.message, at: time.Now()}
		r.said[key] = last
		tell(n)
	}
	last.current = true
}

// endPass forgets the conditions that this pass did not find.
func (r *reporter) endPass() {
	maps.DeleteFunc(r.said, func(_ string, s *saying) bool { return !s.current })
	for _, s := range r.said {
		s.current = false
	}
}

// blind tells of a look that failed before it came to etcd.
func (r *reporter) blind(home *corev1.ObjectReference, held []*corev1.ObjectReference, err error) {
	r.tracker.observe(nil, len(held))
	r.state(notice{object: home, warning: true, reason: reasonFailed, message: "Cannot look at etcd: " + err.Error()})
	for _, object := range held {
		r.state(notice{object: object, warning: true, reason: reasonHeld, message: "Held, because etcd cannot be looked at: " + err.Error()})
	}
}
