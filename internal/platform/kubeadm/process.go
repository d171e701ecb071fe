package kubeadm

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/shlex"
	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// The programs whose Pods are read.
const (
	etcd      = "etcd"
	apiServer = "kube-apiserver"
)

// process is how a Pod runs one program.
type process struct {
	// pod and container are names.
	pod, container string
	settings       layout.Settings
	// configFile is the host's file that the settings come from, if any.
	configFile string
	// mounts maps directories and files in the container to the host's.
	mounts map[string]string
}

// findProcess finds a program among a Pod's containers: by the container's
// name, or else by its command.
func findProcess(pod *corev1.Pod, program string) (process, bool) {
	var found *corev1.Container
	var arguments []string
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		words := commandLine(pod, container)
		if container.Name == program {
			found, arguments = container, words
			break
		}
		if found == nil && runs(words, program) {
			found, arguments = container, words
		}
	}
	if found == nil {
		return process{}, false
	}
	p := process{pod: pod.Name, container: found.Name, settings: layout.Settings{}, mounts: hostMounts(pod, found)}
	if program == etcd {
		for name, value := range environment(pod, found) {
			p.settings.SetVariable(name, value)
		}
	}
	p.settings.SetFlags(arguments)
	if program == apiServer {
		for _, list := range []string{"etcd-servers", overridesFlag} {
			p.settings[list] = listFlag(arguments, list)
		}
	}
	return p, true
}

// listFlag joins the values of one of the API server's lists, to which a repeated
// flag adds. It also takes underscores for hyphens.
func listFlag(words []string, name string) string {
	var values []string
	for i := range words {
		flag := words[i : i+1]
		if i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			flag = words[i : i+2]
		}
		one := layout.Settings{}
		one.SetFlags(flag)
		for given, value := range one {
			if strings.ReplaceAll(given, "_", "-") == name {
				values = append(values, value)
			}
		}
	}
	return strings.Join(values, ",")
}

// runs reports whether a command line starts program, perhaps through a
// wrapper such as exec or nice.
func runs(words []string, program string) bool {
	for _, word := range words {
		if strings.HasPrefix(word, "--") {
			break
		}
		if path.Base(word) == program {
			return true
		}
	}
	return false
}

// commandLine returns a container's command and arguments, with its variables
// expanded, and with the script of `sh -c` split into words.
func commandLine(pod *corev1.Pod, container *corev1.Container) []string {
	env := environment(pod, container)
	words := slices.Concat(container.Command, container.Args)
	for i := range words {
		words[i] = expand(words[i], env)
	}
	if len(words) < 3 || !strings.HasSuffix(words[0], "sh") {
		return words
	}
	script := strings.ReplaceAll(words[len(words)-1], "\\\n", " ")
	var split []string
	for line := range strings.Lines(script) {
		// A line that cannot be split yields no settings, which is reported.
		lineWords, _ := shlex.Split(line)
		// Only a line with flags can be the one that starts the program.
		if slices.ContainsFunc(lineWords, func(w string) bool { return strings.HasPrefix(w, "--") }) {
			split = append(split, lineWords...)
		}
	}
	return split
}

// environment holds the variables whose values the Pod itself tells.
func environment(pod *corev1.Pod, container *corev1.Container) map[string]string {
	fields := map[string]string{
		"spec.nodeName": pod.Spec.NodeName,
		"status.podIP":  pod.Status.PodIP,
		"status.hostIP": pod.Status.HostIP,
	}
	env := map[string]string{}
	for _, variable := range container.Env {
		value := expand(variable.Value, env)
		if from := variable.ValueFrom; from != nil && from.FieldRef != nil {
			value = fields[from.FieldRef.FieldPath]
		}
		if value != "" && len(value) <= maxVariable {
			env[variable.Name] = value
		}
	}
	return env
}

// maxVariable stops variables that are built from each other from growing
// without bound.
const maxVariable = 4 << 10

// expand replaces $(NAME) as the kubelet does, leaving unknown names in place.
func expand(text string, env map[string]string) string {
	if !strings.Contains(text, "$(") {
		return text
	}
	return regexp.MustCompile(`\$\$|\$\([^()]*\)`).ReplaceAllStringFunc(text, func(reference string) string {
		if reference == "$$" {
			return "$"
		}
		return cmp.Or(env[reference[2:len(reference)-1]], reference)
	})
}

func hostMounts(pod *corev1.Pod, container *corev1.Container) map[string]string {
	mounts := map[string]string{}
	for _, mount := range container.VolumeMounts {
		for _, volume := range pod.Spec.Volumes {
			if volume.Name == mount.Name && volume.HostPath != nil {
				mounts[path.Clean(mount.MountPath)] = path.Join(volume.HostPath.Path, mount.SubPath)
			}
		}
	}
	return mounts
}

// hostPath returns where on the host the file that a setting names is, or "" if
// the setting is unset. The innermost mount decides.
func (p process) hostPath(setting string) string {
	if p.settings[setting] == "" {
		return ""
	}
	return cmp.Or(p.mounted(p.settings[setting]), path.Join("/", p.settings[setting]))
}
