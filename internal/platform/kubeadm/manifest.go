package kubeadm

import (
	"errors"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

const manifestDir = "/etc/kubernetes/manifests"

// manifestEndings are those of a file that is meant to run. The kubelet ignores them.
var manifestEndings = []string{".yaml", ".yml", ".json"}

var errNoPod = errors.New("no Pod in this file runs")

// findManifest returns the host's static pod manifest for a program, or "".
func findManifest(root layout.Root, program string) string {
	for _, ending := range manifestEndings {
		if name := manifestDir + "/" + program + ending; root.Has(name) {
			return name
		}
	}
	if program == etcd {
		// Renaming the file does not stop the Pod.
		files, _ := etcdFiles(root) // ReadHost reports it
		for _, file := range files {
			if file.pod == etcd {
				return file.path
			}
		}
	}
	return ""
}

// readManifest reads how a host runs a program.
func readManifest(root layout.Root, manifest, program string) (process, error) {
	file, err := root.Read(manifest)
	if err != nil {
		return process{}, err
	}
	p, err := parseManifest(file, program)
	if err != nil {
		return process{}, err
	}
	if config := p.hostPath("config-file"); program == etcd && config != "" {
		// Given a file, etcd ignores its flags and variables.
		if file, err = root.Read(config); err != nil {
			return process{}, err
		}
		p.configFile = config
		p.settings, err = layout.ReadEtcdConfig(file)
	}
	return p, err
}

func parseManifest(file document.File, program string) (process, error) {
	documents, err := file.YAML()
	if err != nil {
		return process{}, err
	}
	for _, doc := range documents {
		if document.Text(doc, "kind") != "Pod" {
			continue
		}
		if p, ok := findProcess(decodePod(doc), program); ok {
			return p, nil
		}
	}
	return process{}, file.Errorf(nil, "%w %s", errNoPod, program)
}

// decodePod takes only the fields that quorate needs, so that a slip elsewhere
// in an edited manifest, which may be why etcd is down, does not stop it too.
func decodePod(doc *yaml.Node) *corev1.Pod {
	pod := new(corev1.Pod)
	pod.Name = document.Text(doc, "metadata", "name")
	for _, c := range document.Items(doc, "spec", "containers") {
		container := corev1.Container{Name: document.Text(c, "name"), Command: texts(c, "command"), Args: texts(c, "args")}
		for _, e := range document.Items(c, "env") {
			container.Env = append(container.Env, corev1.EnvVar{Name: document.Text(e, "name"), Value: document.Text(e, "value")})
		}
		for _, m := range document.Items(c, "volumeMounts") {
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{
				Name: document.Text(m, "name"), MountPath: document.Text(m, "mountPath"), SubPath: document.Text(m, "subPath"),
			})
		}
		pod.Spec.Containers = append(pod.Spec.Containers, container)
	}
	for _, v := range document.Items(doc, "spec", "volumes") {
		if path := document.Text(v, "hostPath", "path"); path != "" {
			volume := corev1.Volume{Name: document.Text(v, "name")}
			volume.HostPath = &corev1.HostPathVolumeSource{Path: path}
			pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
		}
	}
	return pod
}

func texts(n *yaml.Node, path ...string) []string {
	var all []string
	for _, item := range document.Items(n, path...) {
		all = append(all, document.Text(item))
	}
	return all
}
