package host

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/membership"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// writeLog has etcd's own code begin the log of member 7.
func writeLog(t *testing.T, dir string) {
	t.Helper()
	metadata, err := proto.Marshal(&etcdserverpb.Metadata{NodeID: new(uint64(7)), ClusterID: new(uint64(1))})
	st.Check(t, err)
	st.Check(t, os.MkdirAll(filepath.Dir(dir), 0o700))
	log, err := wal.Create(zap.NewNop(), dir, metadata)
	st.Check(t, err)
	st.Check(t, log.Close())
}

func moveAside(t *testing.T, e *instance, want membership.DataState) string {
	t.Helper()
	seen, err := e.look(t.Context())
	if st.Check(t, err); seen.Data != want {
		t.Fatalf("got %+v, want data that is %q", seen, want)
	}
	aside, err := e.moveAside(t.Context(), seen)
	st.Check(t, err)
	if now, err := e.look(t.Context()); err != nil || now.Data != membership.DataEmpty {
		t.Fatalf("afterwards: %+v, %v", now, err)
	}
	return aside
}

func TestMoveAsideTakesOnlyEtcdsOwn(t *testing.T) {
	t.Parallel()
	root := kubeletHost(t, files{stoppedManifest: plainPod, "/disk/etcd/member/snap/db": "data", "/disk/etcd/events/member/snap/db": "other"})
	st.Check(t, os.Chmod(root.Path("/disk/etcd"), 0o750))
	e := find(t, root, cp1)
	e.dataDir = root.Path("/link")
	st.Check(t, os.Symlink("disk/etcd", e.dataDir))

	aside := moveAside(t, e, membership.DataNameless)

	info, err := os.Stat(e.dataDir)
	if st.Check(t, err); info.Mode().Perm() != 0o750 || !root.Has("/link/events/member/snap/db") {
		t.Errorf("the data directory has the mode %s, or has lost another cluster's", info.Mode())
	}
	if !strings.Contains(aside, "/disk/etcd.before-quorate-") || st.ReadFile(t, aside+"/member/snap/db") != "data" {
		t.Errorf("the data is in %s", aside)
	}
	if state := find(t, root, cp1).settings["initial-cluster-state"]; state != "existing" {
		t.Errorf("initial-cluster-state is %q, so a reboot would create a cluster", state)
	}
}

func TestMoveAsideWithTheLogApart(t *testing.T) {
	t.Parallel()
	for _, cut := range []bool{false, true} {
		root := kubeletHost(t, files{stoppedManifest: plainPod + "    - --wal-dir=/data/log\n", "/srv/etcd/member/snap/db": "data"})
		e := find(t, root, cp1)
		writeLog(t, e.walDir)
		st.Check(t, os.Chmod(e.walDir, 0o750))
		if cut {
			_, err := e.moveMember(".before-quorate-earlier")
			st.Check(t, err)
		}

		told := moveAside(t, e, membership.DataOfMember)

		data, log := glob(t, root, "/srv/etcd.before-*/member/snap/db"), glob(t, root, "/srv/etcd/log.before-*")
		if len(data) != 1 || len(log) != 1 || !strings.HasSuffix(told, log[0]) || strings.Contains(told, " and ") == cut {
			t.Fatalf("told of %s, with data in %q and the log in %q", told, data, log)
		}
		if id, err := datadir.ReadIdentity(log[0]); err != nil || id.MemberID != 7 {
			t.Errorf("the log is %v, %v", id, err)
		}
		if info, err := os.Stat(e.walDir); err != nil || info.Mode().Perm() != 0o750 {
			t.Errorf("the empty wal-dir is %v, %v", info, err)
		}
	}
}

func TestUnmountedDiskIsNotAnEmptyOne(t *testing.T) {
	t.Parallel()
	const mounted = "30 1 8:16 / /srv rw shared:1 - ext4 /dev/sdb rw\n"
	root := kubeletHost(t, files{
		manifest: plainPod, "/proc/self/mountinfo": "",
		"/etc/fstab": "/dev/sda / ext4 defaults\n#/dev/sdc /srv/etcd ext4 defaults\n/dev/sdd /srv/etcd2 ext4 defaults\n/dev/sdb /srv/ ext4 nofail\n",
	})
	_, err := find(t, root, cp1).describe(t.Context())
	wantError(t, err, "a disk at /srv that is not mounted")

	st.WriteFile(t, root.Path("/proc/self/mountinfo"), mounted)
	e := find(t, root, cp1)
	_, err = e.describe(t.Context())
	st.Check(t, err)

	e.dataDir = root.Path("/link")
	st.Check(t, os.Symlink("gone", e.dataDir))
	_, err = e.describe(t.Context())
	wantError(t, err, "is a link to gone, which is missing")
}

func TestMoveAsideRefuses(t *testing.T) {
	t.Parallel()
	root := kubeletHost(t, files{manifest: plainPod, "/srv/etcd/member/snap/db": "data"})
	writeLog(t, root.Path("/fast/wal"))
	st.Check(t, os.Symlink("../../../fast/wal", root.Path("/srv/etcd/member")+"/wal"))
	e := find(t, root, cp1)
	seen, err := e.look(t.Context())
	st.Check(t, err)
	refused := func(seen membership.Host, why string) {
		t.Helper()
		_, err := e.moveAside(t.Context(), seen)
		if wantError(t, err, why); !root.Has("/srv/etcd/member/snap/db") {
			t.Fatal("the data has moved")
		}
	}
	refused(seen, "is about to start")
	st.Check(t, e.stop(t.Context()))
	refused(membership.Host{DataDir: "/other"}, `was "/other"`)
	refused(membership.Host{DataDir: seen.DataDir, Data: membership.DataEmpty}, "now holds member 7")
	refused(seen, "member/wal is a link or a mount point")
	_, err = e.describe(t.Context())
	wantError(t, err, "member/wal is a link or a mount point")
}
