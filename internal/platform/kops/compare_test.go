package kops

import (
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/document"
)

func TestVolumeEdits(t *testing.T) {
	const replaced, unclear = "volume-replaced", "not-understood"
	for _, c := range []struct{ cloud, was, now, want string }{
		{"aws", "volumeType: gp2", "volumeType: gp3, volumeIops: 4000, volumeThroughput: 200, volumeSize: 40", ""},
		{"aws", "", "volumeSize: 10", replaced},
		{"aws", "encryptedVolume: yes", "encryptedVolume: true", ""},
		{"aws", "encryptedVolume: true", "encryptedVolume: true, kmsKeyId: k", replaced},
		{"aws", "", "volumeColour: red", unclear},
		{"aws", "volumeColour: {a: 1, b: 2}", "volumeColour: {b: 2, a: 1}, other: null", ""},
		{"gce", "", "volumeType: pd-balanced", replaced},
		{"gce", "volumeType: pd-standard", "", replaced},
		{"gce", "", "volumeType: pd-ssd, volumeSize: 20", ""},
		{"gce", "volumeSize: 30", "", replaced},
		{"gce", "", "volumeSize: 30", "needs-terraform"},
		{"gce", "", "volumeIops: 5000", unclear},
		{"openstack", "", "volumeSize: 30", replaced},
		{"openstack", "", "volumeType: fast", replaced},
		{"hetzner", "", "volumeSize: 30", replaced},
		{"azure", "", "volumeType: StandardSSD_LRS", ""},
		{"azure", "", "volumeType: Premium_LRS", unclear},
		{"digitalocean", "", "volumeSize: 30", unclear},
		{"scaleway", "", "volumeSize: 10", unclear},
	} {
		with := func(fields string) string {
			return strings.NewReplacer("spec:\n", "spec:\n  cloudProvider: "+c.cloud+"\n", "Group: c}", "Group: c, "+fields+"}").Replace(manifests("a:a:x", "b:b:y", "c:c:z"))
		}
		e := compare(t, with(c.was), with(c.now))
		if got := codes(e.Findings()); got != c.want || e.Safe() == (c.want == replaced || c.want == unclear) {
			t.Errorf("%v: safe is %v, with %q", c, e.Safe(), got)
		}
		if stages, refusal := e.Stages(); c.want == replaced && summaries(stages) != "replace c (z) with c (z)" || (c.want == unclear) != (refusal != nil) {
			t.Errorf("%v: stages %q, %v", c, summaries(stages), refusal)
		}
	}
}

func TestOtherEdits(t *testing.T) {
	whole := fixture(t, "five-zones.yaml")
	clusterOnly, _, _ := strings.Cut(whole, "---")
	gce := strings.Replace(whole, "cloudProvider: aws", "cloudProvider: gce", 1)
	// want is part of a critical finding, or empty if the edit is safe.
	for _, c := range []struct{ text, from, to, want string }{
		{whole, "1.33.4", "1.34.0", ""},
		{whole, "m7g.large", "m7g.xlarge", ""},
		{whole, "role: Node", "role: Node\n  maxSize: 9\n  novelty: 1", ""},
		{whole, "- name: main", "- name: main\n    version: 3.6.5", ""},
		{whole, "cloudProvider: aws", "cloudProvider: {aws: {}}", ""},
		{whole, "cloudProvider: aws", "cloudProvider: gce", "cloudProvider of the Cluster"},
		{gce, "  configBase:", "  project: other\n  configBase:", "project of the Cluster"},
		{whole, "  configBase:", "  novelty: 1\n  configBase:", "novelty of the Cluster"},
		{whole, "- name: main", "- name: main\n    novelty: 1", "novelty of the etcd cluster main"},
		{whole, "role: Master", "role: Master\n  novelty: 1", "novelty of the group control-plane-us-east-1a"},
		{whole, "role: Master", "role: Master\n  maxSize: 2", "may run 2 machines"},
		{whole, "role: Master", "role: Master\n  minSize: 3", "may run 3 machines"},
		{whole, "role: Master", "role: Master\n  maxSize: 0", "to zero"},
		{whole, "role: Master", "role: Master\n  minSize: 0", ""},
		{gce, "role: Master", "role: Master\n  minSize: 0", "to zero"},
		{clusterOnly, "zone: us-east-1c", "zone: us-east-1f", "is not in both inputs"},
	} {
		if !strings.Contains(c.text, c.from) {
			t.Fatalf("there is no %q to edit", c.from)
		}
		fault, critical := firstCritical(compare(t, c.text, strings.Replace(c.text, c.from, c.to, 1)).Findings())
		if critical != (c.want != "") || !strings.Contains(fault.Message, c.want) {
			t.Errorf("%q: want %q, got %q", c.to, c.want, fault.Message)
		}
	}
}

func TestStagesHaveWhatKopsReplaceTakes(t *testing.T) {
	const extra = "---\napiVersion: kops.k8s.io/v1alpha2\nkind: Keyset\nmetadata: {name: ca}\nspec: {keys: [{privateMaterial: c2VjcmV0}]}\n" +
		"---\napiVersion: kops.k8s.io/v1alpha2\nkind: SSHCredential\nspec: {publicKey: ssh-ed25519 AAAA}\n"
	to := strings.NewReplacer("{name: a}", "{name: a, labels: null}", "{name: d}", "{name: d, labels: {team: x}}").Replace(manifests("a:a:x", "d:d:y", "e:e:z"))
	stages, refusal := compare(t, manifests("a:a:x", "b:b:y", "c:c:z")+extra, to+extra).Stages()
	if len(stages) != 2 {
		t.Fatal(summaries(stages), refusal)
	}
	for _, s := range stages {
		text, objects := string(s.YAML), load(t, string(s.YAML)).objects
		if strings.Contains(text, "Keyset") || strings.Contains(text, "c2VjcmV0") || !strings.Contains(text, "team: x") || len(objects) != 5 {
			t.Errorf("%s:\n%s", s.File, text)
		}
		for _, o := range objects[1:] {
			if got := document.Text(o.root, "metadata", "labels", clusterLabel); got != "k.test" {
				t.Errorf("%s: %s %s is labelled %q", s.File, o.kind(), o.name(), got)
			}
		}
	}
}
