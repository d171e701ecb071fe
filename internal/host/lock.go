package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

const (
	lockFile = "/run/quorate.lock"
	// patience bounds each wait on a machine. systemd gives a service 90 seconds to stop.
	patience = 2 * time.Minute
)

// lock keeps requests on a machine apart, so that one whose connection was cut has
// ended before the next run looks.
func lock(ctx context.Context, root layout.Root, t target) (unlock func(), err error) {
	var f *os.File
	if t.DataDir == "" {
		f, err = os.OpenFile(root.Path(lockFile), os.O_RDONLY|os.O_CREATE, 0o600)
	} else { // hooks need no root
		f, err = os.Open(nearestDir(filepath.Dir(root.Path(t.DataDir))))
	}
	if err != nil {
		return nil, err
	}
	err = await(ctx, "another quorate still holds "+f.Name(), func() (bool, error) {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return func() { _ = f.Close() }, nil // nothing was written
}

// await returns once done does. Its error begins with what is still the case.
func await(ctx context.Context, still string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("gave up after %s", patience))
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s: %w", still, context.Cause(ctx))
		case <-time.After(pause):
		}
	}
}
