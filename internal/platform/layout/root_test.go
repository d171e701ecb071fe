package layout_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/platform/layout/layouttest"
)

func TestLinksStayOnTheMountedHost(t *testing.T) {
	root := layouttest.Host(t, layouttest.Files{"/data/pki/ca.crt": "theirs"})
	if err := os.Symlink("/data/pki", filepath.Join(string(root), "pki")); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"/pki/ca.crt", "/../../data/pki/ca.crt"} {
		if file, err := root.Read(path); err != nil || string(file.Data) != "theirs" {
			t.Errorf("%s: %q, %v", path, file.Data, err)
		}
	}
}

func TestDamagedDataDirGivesNoPeers(t *testing.T) {
	for _, db := range []string{"", strings.Repeat("x", 32<<10)} {
		root := layouttest.Host(t, layouttest.Files{"/etcd/member/snap/db": db})
		if peers := root.RecordedPeers("/etcd"); peers != nil {
			t.Errorf("got %v", peers)
		}
		if after, err := os.ReadFile(root.Path("/etcd/member/snap/db")); err != nil || string(after) != db {
			t.Errorf("the database was changed: %v", err)
		}
	}
}
