package layout_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
)

func TestCommandIsExpandedAsBySystemd(t *testing.T) {
	root := layouttest.Host(t, layouttest.Files{
		"/lib/systemd/system/etcd.service": "[Service]\nEnvironmentFile=/e\nExecStart=etcd $ARGS --a=${DIR} --b=$DIR --c=$$ --d=${TEXT}\n",
		"/e":                               "ARGS=\"--x\n--y\"\nDIR=/data\nexport DIR=/skipped\nTEXT=it's\n",
	})
	u, err := root.ReadUnit("etcd")
	want := []string{"etcd", "--x", "--y", "--a=/data", "--b=$DIR", "--c=$", "--d=it's"}
	if diff := cmp.Diff(want, u.Command); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestMaskedUnitIsStillRead(t *testing.T) {
	const vendor = "/lib/systemd/system/etcd.service"
	root := layouttest.Host(t, layouttest.Files{vendor: "[Service]\nExecStart=etcd\n", layout.LocalUnitDir + "/other.service": ""})
	// Under a root, a link to /dev/null leads to that root's. A directory stands in for the device.
	if err := os.MkdirAll(root.Path(os.DevNull), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(os.DevNull, filepath.Join(root.Path(layout.LocalUnitDir), "etcd.service")); err != nil {
		t.Fatal(err)
	}
	if u, err := root.ReadUnit("etcd"); err != nil || !u.Masked || u.File != vendor {
		t.Errorf("got %+v, %v", u, err)
	}
}
