package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/kubeadm"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// podLogs has a folder for each Pod, named NAMESPACE_NAME_UID, with one for each container.
const podLogs = "/var/log/pods"

// A staticPod runs while its manifest is in the kubelet's folder.
type staticPod struct {
	kubeadm.StaticPod
	root layout.Root
	// others are the machine's other etcd Pods.
	others []kubeadm.StaticPod
}

func findStaticPods(root layout.Root) (found []*instance, unread error) {
	pods, unread := kubeadm.StaticPods(root)
	for i, p := range pods {
		if p.DataDir == "" {
			unread = errors.Join(unread, fmt.Errorf("%s keeps etcd's data in no hostPath volume", p.Manifest))
			continue
		}
		e := &instance{
			supervisor: &staticPod{p, root, slices.Concat(pods[:i], pods[i+1:])},
			kind:       membership.StaticPod, unit: p.Manifest, settings: p.Settings, dataDir: root.Path(p.DataDir),
		}
		if p.ConfigFile == "" {
			e.flags = p.Settings
		}
		if p.WALDir != "" {
			e.walDir = root.Path(p.WALDir)
		}
		found = append(found, e)
	}
	return found, unread
}

// in is the manifest's place in a folder. It may be a link, which is then what moves.
func (p *staticPod) in(dir string) string {
	return filepath.Join(p.root.Path(dir), path.Base(p.Manifest))
}

func (p *staticPod) check(context.Context) error {
	if len(p.root.Processes("kubelet")) == 0 {
		return errors.New("its kubelet is not running, so nothing would stop or start etcd's Pod. Start the kubelet")
	}
	if target, err := os.Readlink(p.in(path.Dir(p.Manifest))); err == nil && !path.IsAbs(target) && !strings.HasPrefix(target, "../") {
		return fmt.Errorf("%s is a link that would break if it were moved. Give it an absolute target", p.Manifest)
	}
	if isMountPoint(p.root.Path(kubeadm.ManifestDir)) {
		return fmt.Errorf("%s is a file system of its own, so a manifest cannot be moved out of it in one step. Give the inventory hooks", kubeadm.ManifestDir)
	}
	return checkWritable(p.root.Path(kubeadm.StoppedDir))
}

func (p *staticPod) stop(context.Context) error {
	if !p.InPlace() {
		return nil
	}
	if err := os.MkdirAll(p.root.Path(kubeadm.StoppedDir), 0o700); err != nil {
		return err
	}
	// One is left if somebody put a new manifest in place while etcd was stopped.
	stopped := p.in(kubeadm.StoppedDir)
	if _, err := os.Lstat(stopped); err == nil {
		if err := move(stopped, layout.Dated(stopped, occasion)); err != nil {
			return err
		}
	}
	return p.moveTo(kubeadm.StoppedDir)
}

func (p *staticPod) start(ctx context.Context) error {
	if p.InPlace() {
		return nil
	}
	// A kubelet that never saw the manifest go would not see a reason to start the Pod anew.
	if err := await(ctx, "the kubelet has yet to stop etcd's Pod", func() (bool, error) { return p.idle(ctx) }); err != nil {
		return err
	}
	if _, err := os.Lstat(p.in(kubeadm.ManifestDir)); err == nil {
		return fmt.Errorf("%s cannot be moved back, because %s exists", p.Manifest, p.in(kubeadm.ManifestDir))
	}
	return p.moveTo(kubeadm.ManifestDir)
}

// A manifest that is in place outlasts a reboot.
func (p *staticPod) enable(context.Context) error { return nil }

func (p *staticPod) moveTo(dir string) error {
	if err := move(p.in(path.Dir(p.Manifest)), p.in(dir)); err != nil {
		return err
	}
	p.Manifest = path.Join(dir, path.Base(p.Manifest))
	return nil
}

// idle needs the whole Pod to be gone. Between two crashes there is no etcd process,
// but a kubelet that has yet to miss the manifest will start one.
func (p *staticPod) idle(context.Context) (bool, error) {
	if p.InPlace() {
		return false, nil
	}
	left, err := p.processes()
	return err == nil && len(left) == 0, err
}

// processes returns all that run in the Pod.
func (p *staticPod) processes() (procfs.Procs, error) {
	proc, err := procfs.NewFS(p.root.Path("/proc"))
	if err != nil {
		return nil, err
	}
	all, err := proc.AllProcs()
	uids := p.uids()
	return slices.DeleteFunc(all, func(process procfs.Proc) bool {
		groups, _ := process.Cgroups() // a process may end at any point
		return !slices.ContainsFunc(groups, func(g procfs.Cgroup) bool {
			return slices.ContainsFunc(uids, func(uid string) bool { return strings.Contains(g.Path, uid) })
		}) && !p.isEtcd(process)
	}), err
}

// uids are those that the Pod has had. The kubelet adds the Node's name to the Pod's, and
// makes the UID of a hash.
func (p *staticPod) uids() (uids []string) {
	entries, _ := os.ReadDir(p.root.Path(podLogs)) // without it, etcd's own process must do
	folder := regexp.MustCompile(`^[^_]+_(` + regexp.QuoteMeta(p.Pod) + `-[^_]+)_([0-9a-f]{32})$`)
	for _, entry := range entries {
		m := folder.FindStringSubmatch(entry.Name())
		if m != nil && p.root.Has(path.Join(podLogs, entry.Name(), p.Container)) && !slices.ContainsFunc(p.others, func(other kubeadm.StaticPod) bool {
			return len(other.Pod) > len(p.Pod) && strings.HasPrefix(m[1], other.Pod+"-")
		}) {
			uids = append(uids, m[2])
		}
	}
	return uids
}

// isEtcd knows the Pod's etcd even if its files, and so its locks, were deleted under it.
func (p *staticPod) isEtcd(process procfs.Proc) bool {
	if name, _ := process.Comm(); name != "etcd" || !p.root.OnOurNetwork(process) {
		return false
	}
	settings, err := p.root.ProcessSettings(process)
	return err == nil && len(settings) > 0 && settings.DataDir() == p.Settings.DataDir() && settings.Peer() == p.Settings.Peer()
}

// edit is only carried out while the Pod is stopped, so that the dated copy is never
// where the kubelet would run it.
func (p *staticPod) edit(settings []membership.Setting) ([]edit, error) {
	if p.ConfigFile != "" {
		return editWith(layout.EditEtcdConfig, p.root.Path(p.ConfigFile), settings)
	}
	return editWith(p.Edit, p.root.Path(p.Manifest), settings)
}
