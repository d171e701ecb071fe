package kube

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// EventSource is the component of quorate's Events.
const EventSource = "quorate"

// MemberRemoved is the reason of the one Event that both the controller and the command line write.
const MemberRemoved = "MemberRemoved"

// Home is kube-system, which by custom stands for the cluster as a whole.
func Home() *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Name: metav1.NamespaceSystem}
}

// Reference names an object that an Event is about.
func Reference(apiVersion, kind string, object metav1.Object) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: apiVersion, Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()}
}

// RemovalEvent tells of a member that has just been removed. Its name is fixed, so that
// it can be sent to several API servers and be stored once.
func RemovalEvent(object *corev1.ObjectReference, message string) *corev1.Event {
	namespace, now := cmp.Or(object.Namespace, metav1.NamespaceDefault), metav1.Now()
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, Name: EventSource + "." + string(uuid.NewUUID())},
		InvolvedObject: *object, Type: corev1.EventTypeNormal, Reason: MemberRemoved, Message: message,
		Source: corev1.EventSource{Component: EventSource}, ReportingController: EventSource,
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}

// CreateEvent succeeds also if the Event is there already.
func (c *Client) CreateEvent(ctx context.Context, event *corev1.Event) error {
	// Encoding sets the kind, and others may be sending the same Event.
	err := c.rest.Post().Namespace(event.Namespace).Resource("events").Body(event.DeepCopy()).MaxRetries(0).Do(ctx).Error()
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the API server at %s: %w", c.config.Host, err)
	}
	return nil
}
