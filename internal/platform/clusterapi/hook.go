package clusterapi

import (
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-etcd/quorate/internal/membership"
)

const (
	// HookAnnotation is quorate's pre-terminate hook.
	HookAnnotation = clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/quorate"
	// HandOverAnnotation records that the Machine was left to its provider's hook,
	// which tells that apart from a person's taking the hook off.
	HandOverAnnotation = "quorate/hand-over"

	kubeadmHook = clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/kcp-cleanup"
	rke2Hook    = clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/rke2-cleanup"
)

// Hook is the state of quorate's hook on a Machine.
func Hook(object *clusterv1.Machine) membership.HookState {
	record := membership.HookState(object.Annotations[HandOverAnnotation])
	switch hooked := metav1.HasAnnotation(object.ObjectMeta, HookAnnotation); {
	case hooked && record != "":
		return membership.TakenBack
	case hooked:
		return membership.Hooked
	case record == membership.HandedOver:
		return membership.HandedOver
	}
	return membership.Unhooked
}

// HookPatch is the merge patch after which [Hook] gives state. It touches no other
// annotation, and conflicts if the Machine has changed since it was read.
func HookPatch(object *clusterv1.Machine, state membership.HookState) client.Patch {
	hook, record := "null", "null"
	if state.Holds() {
		hook = `"quorate"`
	}
	if state == membership.HandedOver || state == membership.TakenBack {
		record = strconv.Quote(string(state))
	}
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{%q:%s,%q:%s}}}`,
		object.ResourceVersion, HookAnnotation, hook, HandOverAnnotation, record))
}

// onlyKubeadmsHook reports whether KubeadmControlPlane waits for no third party,
// whose hook may need the member to be there still.
func onlyKubeadmsHook(object *clusterv1.Machine) bool {
	for key := range object.Annotations {
		if strings.HasPrefix(key, clusterv1.PreTerminateDeleteHookAnnotationPrefix) && key != kubeadmHook && key != HookAnnotation {
			return false
		}
	}
	return metav1.HasAnnotation(object.ObjectMeta, kubeadmHook)
}
