package kubeadm

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// ManifestDir is where the kubelet looks. StoppedDir is where quorate keeps a manifest
// while its etcd is stopped; as a sibling, it leaves most relative links whole.
const (
	ManifestDir = manifestDir
	StoppedDir  = "/etc/kubernetes/stopped-by-quorate"
)

// StaticPod is an etcd that the kubelet runs, or would if its manifest were in place.
type StaticPod struct {
	Manifest       string
	Pod, Container string
	Settings       layout.Settings
	// These are paths on the host. WALDir and ConfigFile may be empty.
	DataDir, WALDir, ConfigFile string
}

// InPlace reports whether the kubelet sees the manifest.
func (p StaticPod) InPlace() bool { return path.Dir(p.Manifest) == manifestDir }

// StaticPods lists a host's etcd Pods. A manifest outside the kubelet's folder counts
// only if none takes its place. The error is for the first that could not be read.
func StaticPods(root layout.Root) (pods []StaticPod, err error) {
	live, err := etcdFiles(root)
	stopped, stoppedErr := etcdFilesIn(root, StoppedDir)
	stopped = slices.DeleteFunc(stopped, func(f etcdFile) bool { return strings.Contains(f.path, ".before-") })
	if root.IsFile(ParkedManifest) {
		if p, err := readManifest(root, ParkedManifest, etcd); err == nil {
			stopped = append(stopped, etcdFile{path: ParkedManifest, process: p})
		}
	}
	err = cmp.Or(err, stoppedErr)
	files := live
	for _, f := range stopped {
		// One that cannot be read may be this very Pod, which would then not be stopped.
		if !slices.ContainsFunc(files, func(other etcdFile) bool { return other.err != nil || other.rivals(f.process) }) {
			files = append(files, f)
		}
	}
	for _, f := range files {
		if err = cmp.Or(err, f.err); f.err == nil {
			pods = append(pods, StaticPod{
				Manifest: f.path, Pod: f.pod, Container: f.container, Settings: f.settings,
				DataDir: f.mounted(f.settings.DataDir()), WALDir: f.hostPath("wal-dir"), ConfigFile: f.configFile,
			})
		}
	}
	return pods, err
}

// mounted is where on the host a path in the container is, or "" if no volume has it.
func (p process) mounted(file string) string {
	file = path.Join("/", file)
	for dir := file; ; dir = path.Dir(dir) {
		if host, ok := p.mounts[dir]; ok {
			return path.Join(host, strings.TrimPrefix(file, dir))
		}
		if dir == "/" {
			return ""
		}
	}
}
