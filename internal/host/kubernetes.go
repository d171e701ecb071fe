package host

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/platform/kubeadm"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// apiTimeout is how long an API server has for each reply.
const apiTimeout = 5 * time.Second

// kubernetes is the static Pods of a machine that remember what etcd held.
type kubernetes struct {
	kubeadm.Components
	root layout.Root
	pods []*staticPod
	// usesEtcd is set if the API server uses the etcd in question, and mainEtcd if it
	// keeps all but a few resources there.
	usesEtcd, mainEtcd bool
}

func (e *instance) kubernetes() kubernetes {
	k := kubernetes{Components: kubeadm.ReadComponents(e.root), root: e.root}
	k.mainEtcd = slices.Contains(k.EtcdPorts, e.target.ClientPort)
	k.usesEtcd = k.mainEtcd || slices.Contains(k.OverridePorts, e.target.ClientPort)
	for _, pod := range k.Pods {
		k.pods = append(k.pods, &staticPod{StaticPod: pod, root: e.root})
	}
	return k
}

func (k kubernetes) stop(ctx context.Context) error {
	for _, p := range k.pods {
		if err := p.stop(ctx); err != nil {
			return err
		}
	}
	for _, p := range k.pods {
		err := await(ctx, "the kubelet has yet to stop "+p.Pod, func() (bool, error) {
			left, err := p.processes()
			killAPIServer(left)
			return len(left) == 0, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// killAPIServer ends one that has no etcd, and so nothing to finish. While it hangs, the
// kubelet waits half a minute for it over each Pod that has gone, and stops no other.
func killAPIServer(processes procfs.Procs) {
	for _, process := range processes {
		if name, _ := process.Comm(); name == "kube-apiserver" {
			_ = unix.Kill(process.PID, unix.SIGKILL) // if this fails, the kubelet gets there
		}
	}
}

func (k kubernetes) start(ctx context.Context) error {
	// A kubelet that is no systemd service lists again by itself, once its watches fail.
	const kubelet service = "kubelet.service"
	if state, err := kubelet.state(ctx); err == nil && state.load == "loaded" {
		if _, err := systemctl(ctx, "restart", "--", string(kubelet)); err != nil {
			return err
		}
	}
	for _, p := range k.pods {
		if err := p.start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (k kubernetes) undoStop() (commands []string) {
	for _, p := range k.pods {
		commands = append(commands, p.undoStop()...)
	}
	return commands
}

// check asks this machine's API server, whatever the kubeconfig points at.
func (k kubernetes) check(ctx context.Context, revision int64) (problem string, err error) {
	config, err := kube.LoadHostConfig(k.Kubeconfig, k.root.Path)
	if err != nil {
		return "", err
	}
	config.Host = k.APIServer
	api, err := kube.NewClient(config, apiTimeout)
	if err != nil {
		return "", err
	}
	switch served, notReady := api.Revision(ctx); {
	case notReady != nil:
		problem = notReady.Error()
	case k.mainEtcd && served < revision:
		problem = fmt.Sprintf("it serves revision %d, which is older than the new cluster", served)
	}
	return problem, nil
}
