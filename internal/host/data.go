package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// memberDir holds all that etcd keeps in its data directory. Anything beside it, such
// as lost+found or another cluster's directory, is not this etcd's and is left alone.
func (e *instance) memberDir() string { return filepath.Join(e.dataDir, "member") }

// logApart reports whether the log is kept outside memberDir.
func (e *instance) logApart() bool { return e.walDir != "" && !within(e.walDir, e.memberDir()) }

func within(path, dir string) bool { return strings.HasPrefix(path+"/", filepath.Clean(dir)+"/") }

func hasEntries(dir string) (bool, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return len(entries) > 0, err
}

// readData says whose data there is.
func (e *instance) readData(facts *membership.Host) error {
	id, err := datadir.ReadIdentity(cmp.Or(e.walDir, e.dataDir))
	switch {
	case err == nil:
		facts.Data, facts.ClusterID, facts.MemberID = membership.DataOfMember, id.ClusterID, id.MemberID
		return nil
	case errors.Is(err, fs.ErrPermission):
		return err
	}
	facts.Data = membership.DataNameless
	if files, listErr := hasEntries(e.memberDir()); listErr != nil {
		return listErr
	} else if !files && errors.Is(err, datadir.ErrNoData) {
		facts.Data = membership.DataEmpty
	}
	return nil
}

// checkMovable refuses layouts that renaming a directory would not empty for good.
func (e *instance) checkMovable() error {
	for _, dir := range []string{e.memberDir(), e.memberDir() + "/wal", e.memberDir() + "/snap"} {
		if info, err := os.Lstat(dir); err == nil && (info.Mode()&fs.ModeSymlink != 0 || isMountPoint(dir)) {
			return fmt.Errorf("%s is a link or a mount point, so quorate cannot move the data aside. Link or mount the whole data directory, or use wal-dir", dir)
		}
	}
	if !e.logApart() {
		return nil
	}
	if isMountPoint(e.walDir) || within(e.dataDir, e.walDir) {
		return fmt.Errorf("etcd replaces its wal-dir, %s, when it creates a member, so that must not be a mount point or hold the data directory. Use a directory below it", e.walDir)
	}
	return checkRoom(e.walDir, logSegment)
}

func (e *instance) moveAside(ctx context.Context, seen membership.Host) (string, error) {
	now, err := e.look(ctx)
	switch {
	case err != nil:
		return "", err
	case e.kind == membership.PlatformService:
		return "", errPlatformOwns(e.unit)
	case !now.Stopped:
		return "", fmt.Errorf("%w on %s, or is about to start", datadir.ErrRunning, e.dataDir)
	case now.DataDir != seen.DataDir:
		return "", fmt.Errorf("the data directory is now %s, and was %q when it was checked", now.DataDir, seen.DataDir)
	case now.Data == membership.DataOfMember && (now.ClusterID != seen.ClusterID || now.MemberID != seen.MemberID):
		return "", fmt.Errorf("%s now holds member %s of cluster %s, which it did not when it was checked", e.dataDir, now.MemberID, now.ClusterID)
	case now.Data == membership.DataEmpty:
		return "", nil
	}
	if err := cmp.Or(e.checkMovable(), e.forbidBootstrap()); err != nil {
		return "", err
	}
	// The log says whose data this is, so it goes last: a move that is cut half way
	// can then be checked again.
	suffix := layout.Dated("", occasion)
	data, err := e.moveMember(suffix)
	if err != nil || !e.logApart() {
		return data, err
	}
	log, err := e.moveLog(suffix)
	if data != "" && log != "" {
		return data + " and " + log, err
	}
	return data + log, err
}

// forbidBootstrap keeps an etcd that a reboot starts on the empty directory from
// creating a cluster, which would have the old one's ID and none of its data.
func (e *instance) forbidBootstrap() error {
	existing := membership.Setting{Flag: "initial-cluster-state", Value: "existing"}
	if e.kind == membership.InventoryHooks || e.settings[existing.Flag] == existing.Value {
		return nil
	}
	return e.set([]membership.Setting{existing})
}

// moveMember makes a data directory of the old data, in one rename: beside the real one,
// or inside it if that is a mount point. The directory itself stays as it is.
func (e *instance) moveMember(suffix string) (string, error) {
	if found, err := hasEntries(e.memberDir()); !found {
		return "", err
	}
	dir, err := filepath.EvalSymlinks(e.dataDir)
	if err != nil {
		return "", err
	}
	for _, aside := range []string{dir + suffix, filepath.Join(dir, "data"+suffix)} {
		if err = os.Mkdir(aside, 0o700); err != nil {
			continue
		}
		if err = move(e.memberDir(), aside+"/member"); err == nil {
			return aside, syncDir(filepath.Dir(aside))
		}
		if os.Remove(aside) != nil { // it is not empty, so only the sync failed
			return aside, err
		}
	}
	return "", err
}

// moveLog renames the whole directory, because etcd deletes what it finds in there.
func (e *instance) moveLog(suffix string) (string, error) {
	if found, err := hasEntries(e.walDir); !found {
		return "", err
	}
	dir, err := filepath.EvalSymlinks(e.walDir)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return "", err
	}
	if err := move(dir, dir+suffix); err != nil {
		return "", err
	}
	return dir + suffix, errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, info.Mode()), os.Chown(dir, int(statOf(info).Uid), int(statOf(info).Gid)))
}

// makeDataDir gives etcd's user an empty data directory, which a new disk lacks.
func (e *instance) makeDataDir() error {
	if used, err := hasEntries(e.memberDir()); used || err != nil || e.user == "" {
		return err
	}
	uid, gid, err := e.owner()
	if err != nil {
		return err
	}
	if info, err := os.Stat(e.dataDir); err == nil && statOf(info).Uid != 0 {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(e.dataDir), 0o755); err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(e.dataDir, 0o700), os.Chown(e.dataDir, uid, gid))
}

// owner is who etcd runs as. Both are -1, as chown takes it, for root and for a user that
// the machine's files do not list, such as one that systemd makes.
func (e *instance) owner() (uid, gid int, err error) {
	lookUp := user.Lookup
	if _, err := strconv.Atoi(e.user); err == nil {
		lookUp = user.LookupId
	}
	u, err := lookUp(e.user)
	if errors.As(err, new(user.UnknownUserError)) || errors.As(err, new(user.UnknownUserIdError)) {
		return -1, -1, nil
	} else if err != nil {
		return -1, -1, err
	}
	uid, _ = strconv.Atoi(u.Uid) // they are numbers on Unix
	gid, _ = strconv.Atoi(u.Gid)
	return uid, gid, nil
}
