package kubeadm

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// Components are a host's static Pods of Kubernetes itself, in place or stopped.
type Components struct {
	Pods []StaticPod
	// APIServer is the URL of this host's, and Kubeconfig has the credentials for it.
	APIServer, Kubeconfig string
	// EtcdPorts are those of its main etcd, and OverridePorts those of any other.
	EtcdPorts, OverridePorts []int
}

// ReadComponents leaves out a manifest that cannot be read, which the kubelet does too.
func ReadComponents(root layout.Root) (c Components) {
	for _, program := range []string{apiServer, "kube-controller-manager", "kube-scheduler"} {
		manifest := findLiveOrStopped(root, program)
		if manifest == "" && program == apiServer {
			manifest = parkedAPIServer
		}
		p, err := readManifest(root, manifest, program)
		if err != nil {
			continue
		}
		c.Pods = append(c.Pods, StaticPod{Manifest: manifest, Pod: p.pod, Container: p.container})
		if program == apiServer {
			port, _ := strconv.Atoi(p.settings["secure-port"])
			c.APIServer = layout.Endpoint{Scheme: "https", Host: cmp.Or(p.settings["advertise-address"], "localhost"), Port: cmp.Or(port, apiPort)}.String()
			c.EtcdPorts, c.OverridePorts = portsIn(p.settings["etcd-servers"]), portsIn(p.settings[overridesFlag])
		}
	}
	c.Kubeconfig = cmp.Or(root.First(adminConf, superAdminConf), adminConf)
	return c
}

// portsIn returns those of the URLs in one of the API server's lists.
func portsIn(list string) (ports []int) {
	for _, word := range strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(",;#", r) }) {
		if endpoint, ok := layout.ParseEndpoint(word); ok {
			ports = append(ports, endpoint.Port)
		}
	}
	return ports
}

// findLiveOrStopped is [findManifest], but also looks in [StoppedDir]. A host on which
// quorate has stopped everything is still a control-plane host.
func findLiveOrStopped(root layout.Root, program string) string {
	found := findManifest(root, program)
	for _, ending := range manifestEndings {
		if name := path.Join(StoppedDir, program+ending); found == "" && root.Has(name) {
			found = name
		}
	}
	return found
}
