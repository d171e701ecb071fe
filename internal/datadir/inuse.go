package datadir

import (
	"cmp"
	"errors"
	"io/fs"

	"go.etcd.io/etcd/server/v3/storage/datadir"
	"golang.org/x/sys/unix"
)

// InUse reports whether an etcd holds a data directory, whoever started it. walDir is
// as for [OpenDirectory].
func InUse(dataDir, walDir string) (bool, error) {
	files, err := logFiles(cmp.Or(walDir, datadir.ToWALDir(dataDir)))
	if err != nil {
		return false, err
	}
	if len(files) > 0 && errors.Is(checkLogUnlocked(files[len(files)-1]), ErrRunning) {
		return true, nil
	}
	// A new member has a database before it has a log.
	db, err := openRegular(datadir.ToBackendFileName(dataDir))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer db.Close()
	if err = unix.Flock(int(db.Fd()), unix.LOCK_SH|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return true, nil
	}
	// A child that is being forked would keep the lock past Close.
	return false, cmp.Or(err, unix.Flock(int(db.Fd()), unix.LOCK_UN))
}
