package kubeadm

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// etcdFile is a file in the manifests folder that runs etcd, or may.
type etcdFile struct {
	path string
	process
	// err is why the file could not be read, if it is only named like etcd's.
	err error
}

// etcdFiles reads the folder as the kubelet does: every file whose name does not
// start with a dot, whatever it ends in.
func etcdFiles(root layout.Root) ([]etcdFile, error) { return etcdFilesIn(root, manifestDir) }

func etcdFilesIn(root layout.Root, dir string) ([]etcdFile, error) {
	names, err := root.Files(dir)
	var files []etcdFile
	for _, name := range names {
		file := etcdFile{path: dir + "/" + name}
		if strings.HasPrefix(name, ".") || !root.IsFile(file.path) {
			continue
		}
		file.process, file.err = readManifest(root, file.path, etcd)
		if file.err == nil || strings.Contains(name, etcd) && !errors.Is(file.err, errNoPod) && !errors.Is(file.err, fs.ErrNotExist) {
			files = append(files, file)
		}
	}
	return files, err
}

// clientPort is where the process serves, or 0 if that is not known.
func (p process) clientPort() int {
	urls, _ := p.settings.URLs("advertise-client-urls")
	return portOf(urls)
}

func portOf(urls []string) int {
	if len(urls) == 0 {
		return 0
	}
	first, _ := layout.ParseEndpoint(urls[0])
	return first.Port
}

// rivals reports whether two Pods cannot both run.
func (p process) rivals(other process) bool {
	same := func(a, b string) bool { return a != "" && a == b }
	return same(p.pod, other.pod) || same(p.hostPath("data-dir"), other.hostPath("data-dir")) ||
		p.clientPort() != 0 && p.clientPort() == other.clientPort()
}

func hasUsualEnding(name string) bool { return slices.Contains(manifestEndings, path.Ext(name)) }

// sortOut tells the manifests that are meant to run from the copies beside them,
// and has a finding for each copy. main is the one that was read for this host's
// member, if it has one.
func sortOut(root layout.Root, files []etcdFile, main string) (meant []etcdFile, findings []advice.Finding) {
	rank := func(f etcdFile) int {
		return slices.Index([]bool{f.path == main, hasUsualEnding(f.path), true}, true)
	}
	files = slices.Clone(files)
	slices.SortStableFunc(files, func(a, b etcdFile) int { return rank(a) - rank(b) })
	for _, f := range files {
		finding := advice.Finding{Code: advice.CodeStrayManifest, Severity: advice.Warning, Remedy: moveOut(root, f.path)}
		switch rival := slices.IndexFunc(meant, func(m etcdFile) bool { return m.rivals(f.process) }); {
		case f.err != nil:
			finding.Message = fmt.Sprintf("%s may be a second etcd manifest, and could not be read: %v", local(root, f.path), f.err)
		case rival >= 0:
			finding.Message = fmt.Sprintf("%s is a second manifest for the etcd of %s. The kubelet reads both, and may run either",
				local(root, f.path), path.Base(meant[rival].path))
		case f.path == main && !hasUsualEnding(f.path):
			meant = append(meant, f)
			finding.Message = fmt.Sprintf("%s still runs etcd: the kubelet reads every file there, whatever its name ends in", local(root, f.path))
			finding.Remedy = advice.Remedy{Text: "To stop this member, move the file out of that folder. To keep it, name the file etcd.yaml, as kubeadm expects"}
		default:
			meant = append(meant, f)
			continue
		}
		findings = append(findings, finding)
	}
	return meant, findings
}

// local is where a file can be moved from here. Unlike [layout.Root.Path], it does
// not follow a link in the last place.
func local(root layout.Root, file string) string {
	return path.Join(root.Path(path.Dir(file)), path.Base(file))
}

func moveOut(root layout.Root, file string) advice.Remedy {
	first := path.Join(path.Dir(manifestDir), path.Base(file))
	aside := first
	for n := 2; n < 100 && (root.Has(aside) || aside == ParkedManifest); n++ {
		aside = fmt.Sprintf("%s.%d", first, n)
	}
	return advice.Remedy{
		Text:     "Move it out of that folder. The kubelet may then restart etcd, so first confirm that `quorate check stop` allows this machine to stop",
		Commands: []string{"mv -n " + shell.Quote(local(root, file)) + " " + shell.Quote(local(root, aside))},
	}
}
