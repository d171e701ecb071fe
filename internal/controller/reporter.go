package controller

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quorate-etcd/quorate/internal/advice"
)

const (
	// A lasting condition is said again after repeatInterval, since Events expire
	// in an hour, or after rewordInterval if its details have changed.
	repeatInterval = 20 * time.Minute
	rewordInterval = time.Minute
)

// newRecorder writes core Events. The newer API folds Events that differ only in
// their text into one, and the text is what matters here.
func newRecorder(mgr manager.Manager) (recorder record.EventRecorder, stop func(), err error) {
	core, err := typedcorev1.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, nil, fmt.Errorf("set up Events: %w", err)
	}
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{
		// By default 25 Events of any kind silence an object, changes and all.
		SpamKeyFunc: func(e *corev1.Event) string { return fmt.Sprint(e.InvolvedObject, e.Reason) },
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: core.Events("")})
	return broadcaster.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: "quorate"}), broadcaster.Shutdown, nil
}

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

// A reporter tells of one control plane, from one goroutine.
type reporter struct {
	recorder record.EventRecorder
	log      *slog.Logger
	tracker  *tracker
	said     map[string]*saying
}

type saying struct {
	message string
	at      time.Time
	current bool
}

func newReporter(recorder record.EventRecorder, log *slog.Logger, tracker *tracker) *reporter {
	return &reporter{recorder: recorder, log: log, tracker: tracker, said: map[string]*saying{}}
}

// announce tells of something that has happened.
func (r *reporter) announce(n notice) { n.emit(r.recorder, r.log) }

func (n notice) emit(recorder record.EventRecorder, log *slog.Logger) {
	kind, level := corev1.EventTypeNormal, slog.LevelInfo
	if n.warning {
		kind, level = corev1.EventTypeWarning, slog.LevelWarn
	}
	recorder.Event(n.object, kind, string(n.reason), n.message)
	log.Log(context.Background(), level, n.message, "reason", n.reason, "object", n.object.Kind+"/"+n.object.Name)
}

// state tells of a condition that is found in pass after pass, when it is new.
func (r *reporter) state(n notice) {
	key := fmt.Sprint(n.object.Kind, "/", n.object.Name, "/", n.reason, "/", n.topic, "/", n.refusal)
	last := r.said[key]
	if last == nil && n.refusal != "" {
		r.tracker.refused(n.refusal)
	}
	if last == nil || time.Since(last.at) > repeatInterval || last.message != n.message && time.Since(last.at) > rewordInterval {
		last = &saying{message: n.message, at: time.Now()}
		r.said[key] = last
		r.announce(n)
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

func reference(apiVersion, kind string, object client.Object) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: apiVersion, Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()}
}
