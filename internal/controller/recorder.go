package controller

import (
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"github.com/quorate-etcd/quorate/internal/kube"
)

// newRecorder writes core Events. The newer API folds Events that differ only in
// their text into one, and the text is what matters here.
func newRecorder(config *rest.Config) (recorder record.EventRecorder, stop func(), err error) {
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, nil, fmt.Errorf("set up Events: %w", err)
	}
	recorder, stop = recordTo(&typedcorev1.EventSinkImpl{Interface: core.Events("")})
	return recorder, stop, nil
}

func recordTo(sink record.EventSink) (recorder record.EventRecorder, stop func()) {
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{
		// By default 25 Events of any kind silence an object, changes and all.
		SpamKeyFunc: func(e *corev1.Event) string { return fmt.Sprint(e.InvolvedObject, e.Reason) },
	}))
	broadcaster.StartRecordingToSink(patientSink{sink})
	// Events are given references, which need no scheme.
	return broadcaster.NewRecorder(nil, corev1.EventSource{Component: kube.EventSource}), broadcaster.Shutdown
}

// A patientSink has an Event sent again if the API server's etcd failed it, as it may
// just after the removal or handover that the Event tells of. The broadcaster would drop
// it: it takes every bare StatusError for final, and tries again on any other error.
type patientSink struct{ record.EventSink }

func (s patientSink) Create(event *corev1.Event) (*corev1.Event, error) {
	return retried(s.EventSink.Create(event))
}

func (s patientSink) Patch(event *corev1.Event, patch []byte) (*corev1.Event, error) {
	return retried(s.EventSink.Patch(event, patch))
}

func retried(event *corev1.Event, err error) (*corev1.Event, error) {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && (status.Status().Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err)) {
		err = fmt.Errorf("for now: %w", err)
	}
	return event, err
}
