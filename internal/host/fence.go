package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/quorate-etcd/quorate/internal/platform/kubeadm"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// fenceText is a drop-in whose condition is its own absence, so that it ends with the file.
const fenceText = `# quorate rebuild keeps this etcd stopped, and removes this file when it starts a new member here.
[Unit]
ConditionPathExists=!%s
`

func (u unit) fenceFile() string {
	return path.Join(layout.LocalUnitDir, string(u.service)+".d", "quorate-fence.conf")
}

// fence keeps a unit from being started. A static Pod needs nothing: it is stopped for good.
func (e *instance) fence(ctx context.Context) error {
	u, isUnit := e.supervisor.(unit)
	if !isUnit {
		return nil
	}
	file, err := layout.ReadSettingsFile(e.root.Path(u.fenceFile()))
	if err != nil {
		return err
	}
	dir := filepath.Dir(file.Path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if _, err := file.Replace(fmt.Sprintf(fenceText, u.fenceFile()), occasion); err != nil {
		return err
	}
	_, err = systemctl(ctx, "daemon-reload")
	return errors.Join(err, syncDir(dir), syncDir(filepath.Dir(dir)))
}

// start first ends any fence.
func (u unit) start(ctx context.Context) error {
	file := u.etcd.Root.Path(u.fenceFile())
	err := os.Remove(file)
	if err == nil {
		err = syncDir(filepath.Dir(file))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return u.service.start(ctx)
}

// undoFence returns the commands that start a fenced etcd as it is.
func (e *instance) undoFence() []string {
	switch s := e.supervisor.(type) {
	case unit:
		if e.root.Has(s.fenceFile()) {
			return []string{"rm " + shell.Quote(s.fenceFile()), "systemctl daemon-reload", "systemctl start --no-block " + shell.Quote(string(s.service))}
		}
	case *staticPod:
		return s.undoStop()
	}
	return nil
}

func (p *staticPod) undoStop() []string {
	if p.InPlace() {
		return nil
	}
	return []string{"mv " + shell.Quote(p.Manifest) + " " + kubeadm.ManifestDir + "/"}
}
