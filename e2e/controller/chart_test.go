//go:build e2e

package controller_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// releaseNamespace is the one of docs/cluster-api.md.
const releaseNamespace = "quorate"

func chartDir(t *testing.T) string { return filepath.Join(sandboxtest.Root(t), "deploy", "chart") }

func helm(t *testing.T, args ...string) *sandboxtest.Program {
	cmd := exec.Command(sandboxtest.Tool(t, "helm"), args...)
	cmd.Env = sandboxtest.Environ(t)
	return sandboxtest.Spawn(t, cmd)
}

// install installs the chart, and returns [deployedPod].
func install(t *testing.T, api rig.API, values ...string) corev1.Pod {
	t.Helper()
	args := []string{"install", "quorate", chartDir(t), "--kubeconfig", api.Kubeconfig, "--namespace", releaseNamespace, "--create-namespace"}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	helm(t, args...).Wait().Want(t, 0)
	return deployedPod(t, api, releaseNamespace)
}

// adminShell has kubectl and helm, and the checkout's deploy folder.
func adminShell(t *testing.T, api rig.API) sandboxtest.Shell {
	t.Helper()
	shell := api.Shell(t)
	shell.Provide("helm")
	shell.Link("deploy", filepath.Dir(chartDir(t)))
	return shell
}

// deployedPod returns the Pod that the chart's Deployment asks for.
func deployedPod(t *testing.T, api rig.API, namespace string) corev1.Pod {
	t.Helper()
	deployment, err := api.Client.AppsV1().Deployments(namespace).Get(t.Context(), "quorate", metav1.GetOptions{})
	sandboxtest.Check(t, err)
	return corev1.Pod{ObjectMeta: deployment.ObjectMeta, Spec: deployment.Spec.Template.Spec}
}

func TestChartGrantsEachModeOnlyWhatItNeeds(t *testing.T) {
	for values, c := range map[string]struct{ has, lacks []string }{
		"platform=kubeadm": {[]string{"[nodes]", "kubeadm-config", "pki/etcd/healthcheck-client.key"}, []string{"secrets", "machines", "portforward", "Job"}},
		"platform=kops":    {[]string{"[pods]", "hostNetwork: true"}, []string{"configmaps"}},
		"platform=k3s":     {[]string{"/var/lib/rancher/k3s/server/tls/etcd/client.key"}, []string{"[pods]", "hostNetwork: true"}},
		"platform=rke2,etcd.secretName=etcd,etcd.portForward=true": {[]string{"runAsNonRoot: true", "pods/portforward"}, []string{"hostPath"}},
		"platform=cluster-api,clusterAPI.namespaces={a,b}":         {[]string{"--namespace=b", "[secrets], verbs: [get]"}, []string{"ClusterRole", "[nodes]", "hostPath"}},
		"monitoring.alerts=true,monitoring.podMonitor=true":        {[]string{"PodMonitor", "QuorateQuorumLost"}, nil},
	} {
		result := helm(t, "template", chartDir(t), "--set", values).Wait().Want(t, 0, c.has...)
		for _, word := range c.lacks {
			if strings.Contains(result.Stdout, word) {
				t.Errorf("with %s the chart has %q", values, word)
			}
		}
	}
	helm(t, "template", chartDir(t), "--set", "dryrun=true").Wait().Want(t, 1).WantStderr(t, "dryrun")
}

// uninstall uninstalls the chart, and stands in for the kubelet of its last Job.
func uninstall(t *testing.T, api rig.API, want string) {
	t.Helper()
	uninstalling := helm(t, "uninstall", "quorate", "--kubeconfig", api.Kubeconfig, "--namespace", releaseNamespace)
	jobs := api.Client.BatchV1().Jobs(releaseNamespace)
	var job *batchv1.Job
	sandboxtest.Eventually(t, "the Job", func() (err error) {
		job, err = jobs.Get(t.Context(), "quorate-release-hooks", metav1.GetOptions{})
		return err
	})
	runPod(t, api, corev1.Pod{ObjectMeta: job.ObjectMeta, Spec: job.Spec.Template.Spec}).Wait().Want(t, 0, want)
	now := metav1.Now()
	job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	_, err := jobs.UpdateStatus(t.Context(), job, metav1.UpdateOptions{})
	sandboxtest.Check(t, err)
	uninstalling.Wait().Want(t, 0)
}
