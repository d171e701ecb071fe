//go:build e2e

package kops_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// withoutGroups writes what kops get prints once those groups have been deleted.
func withoutGroups(t *testing.T, names ...string) string {
	t.Helper()
	docs := slices.DeleteFunc(strings.Split(sandboxtest.ReadFile(t, fiveZones), "---\n"), func(doc string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(doc, "\n  name: "+groupPrefix+name+"\n") })
	})
	return sandboxtest.WriteFile(t, filepath.Join(t.TempDir(), "cluster.yaml"), strings.Join(docs, "---\n"))
}

// terraformPlan writes a plan that deletes the groups and volumes of the doomed.
func terraformPlan(t *testing.T, owner string, members []string, doomed ...string) string {
	t.Helper()
	type object = map[string]any
	var changes []object
	for _, m := range members {
		add := func(kind, name string, before object) {
			action := "no-op"
			if slices.Contains(doomed, m) {
				action = "delete"
			}
			changes = append(changes, object{"address": kind + "." + name, "mode": "managed", "type": kind, "change": object{"actions": []string{action}, "before": before}})
		}
		for _, c := range clusters {
			add("aws_ebs_volume", m+"-etcd-"+c.Name, object{"tags": object{"KubernetesCluster": owner, "k8s.io/etcd/" + c.Name: m + "/" + strings.Join(members, ",")}})
		}
		add("aws_autoscaling_group", groupPrefix+m, object{"tag": []object{
			{"key": "KubernetesCluster", "value": owner}, {"key": "k8s.io/role/control-plane", "value": "1"}, {"key": "kops.k8s.io/instancegroup", "value": groupPrefix + m},
		}})
	}
	data, err := json.Marshal(object{"format_version": "1.2", "resource_changes": changes})
	sandboxtest.Check(t, err)
	return sandboxtest.WriteFile(t, filepath.Join(t.TempDir(), "plan.json"), string(data))
}
