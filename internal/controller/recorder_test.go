package controller

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/record"

	"github.com/quorate-etcd/quorate/internal/kube"
)

// shakySink fails every other request, beginning with the first.
type shakySink struct {
	record.EventSink
	err              error
	requests, stored int
}

func (s *shakySink) Create(event *corev1.Event) (*corev1.Event, error) {
	if s.requests++; s.requests%2 == 1 {
		return nil, s.err
	}
	s.stored++
	return event, nil
}

func (s *shakySink) Patch(event *corev1.Event, _ []byte) (*corev1.Event, error) {
	return s.Create(event)
}

func TestEventIsSentAgainIfEtcdFailedIt(t *testing.T) {
	for name, c := range map[string]struct {
		err    error
		stored int
	}{
		"a removed member": {apierrors.NewInternalError(errors.New("etcdserver: server stopped")), 2},
		"a lost proposal":  {apierrors.NewTimeoutError("request did not complete", 0), 2},
		"a busy server":    {apierrors.NewTooManyRequests("try again later", 1), 2},
		// The first is given up, so the second is the request that works.
		"no right to": {apierrors.NewForbidden(corev1.Resource("events"), "", errors.New("by RBAC")), 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			sink := &shakySink{err: c.err}
			recorder, stop := recordTo(sink)
			for range 2 { // The second is a patch of the first.
				recorder.Event(kube.Home(), corev1.EventTypeNormal, kube.MemberRemoved, "removed cp-1")
			}
			time.Sleep(time.Minute)
			stop()
			if synctest.Wait(); sink.stored != c.stored {
				t.Errorf("%s: %d of %d requests were stored, want %d", name, sink.stored, sink.requests, c.stored)
			}
		})
	}
}
