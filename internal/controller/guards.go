package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

var policyV1 = schema.GroupVersion{Group: "policy", Version: "v1"}

// guards is the way to the Pods that hold drains up. They are made from a PodTemplate, and
// a PodDisruptionBudget of the same name keeps them from being evicted. It also owns them:
// deleting it turns the guard off and takes them away, with or without a controller.
type guards struct {
	name      string
	pods      typedcorev1.PodInterface
	templates typedcorev1.PodTemplateInterface
	budgets   metadata.ResourceInterface
}

func newGuards(api *rest.Config, name types.NamespacedName) (*guards, error) {
	core, coreErr := typedcorev1.NewForConfig(api)
	objects, err := metadata.NewForConfig(api)
	if err = errors.Join(coreErr, err); err != nil {
		return nil, fmt.Errorf("set up the drain guard: %w", err)
	}
	return &guards{
		name: name.Name, pods: core.Pods(name.Namespace), templates: core.PodTemplates(name.Namespace),
		budgets: objects.Resource(policyV1.WithResource("poddisruptionbudgets")).Namespace(name.Namespace),
	}, nil
}

// guardPods are the guards at one moment.
type guardPods struct {
	*guards
	// budget is nil if it has been deleted, and then so is the rest.
	budget   *metav1.PartialObjectMetadata
	template *corev1.PodTemplateSpec
	listed   []corev1.Pod
}

func (g *guards) list(ctx context.Context) (*guardPods, error) {
	budget, err := g.budgets.Get(ctx, g.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && budget.DeletionTimestamp != nil {
		return &guardPods{guards: g}, nil
	} else if err != nil {
		return nil, fmt.Errorf("read its PodDisruptionBudget: %w", err)
	}
	template, err := g.templates.Get(ctx, g.name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("read its PodTemplate: %w", err)
	}
	list, err := g.pods.List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(template.Template.Labels)})
	if err != nil {
		return nil, fmt.Errorf("list its Pods: %w", err)
	}
	own := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !metav1.IsControlledBy(&pod, budget) })
	return &guardPods{g, budget, &template.Template, own}, nil
}

// states is by Node. A budget does not protect a Pod that has yet to run, or has ended.
func (p *guardPods) states() map[string]planner.Guard {
	states := map[string]planner.Guard{}
	for i := range p.listed {
		pod := &p.listed[i]
		if states[pod.Spec.NodeName] = planner.GuardStarting; pod.Status.Phase == corev1.PodRunning && !ended(pod) {
			states[pod.Spec.NodeName] = planner.GuardRunning
		}
	}
	return states
}

func ended(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// keep gives each of these machines a guard, and takes all others away.
func (p *guardPods) keep(ctx context.Context, machines []*membership.Machine) (err error) {
	lacking := map[string]bool{}
	for _, machine := range machines {
		lacking[machine.Name] = true
	}
	for i := range p.listed {
		if pod := &p.listed[i]; lacking[pod.Spec.NodeName] && !ended(pod) {
			delete(lacking, pod.Spec.NodeName)
			err = errors.Join(err, p.upgrade(ctx, pod))
		} else {
			// With a grace period it would stay for as long as its Node is dead.
			now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}}
			err = errors.Join(err, client.IgnoreNotFound(p.pods.Delete(ctx, pod.Name, now)))
		}
	}
	for node := range lacking {
		err = errors.Join(err, p.create(ctx, node))
	}
	return err
}

func (p *guardPods) create(ctx context.Context, node string) error {
	template := p.template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Spec.NodeName = p.name+"-"+node, node
	// kubectl drain wants --force for a Pod that has no controller.
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: policyV1.String(), Kind: "PodDisruptionBudget", Name: p.budget.Name, UID: p.budget.UID, Controller: new(true),
	}}
	_, err := p.pods.Create(ctx, pod, metav1.CreateOptions{})
	return err
}

// upgrade changes a guard's image in place, so that its Node is never without one.
func (p *guardPods) upgrade(ctx context.Context, pod *corev1.Pod) error {
	image := p.template.Spec.Containers[0].Image
	if pod.Spec.Containers[0].Image == image {
		return nil
	}
	pod.Spec.Containers[0].Image = image
	_, err := p.pods.Update(ctx, pod, metav1.UpdateOptions{})
	return err
}
