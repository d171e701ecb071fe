package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Not every S3 server has conditional writes. So each saver writes a lock file of its
// own, and holds the lock if it then lists no other that is alive.
const (
	// lockTTL is how long after its last renewal a lock is alive, by the server's clock.
	lockTTL = time.Minute
	// lockTries lets one of two savers win that each saw the other.
	lockTries = 4
	lockPause = 400 * time.Millisecond
)

// A holder is the process that a lock file is named after.
type holder struct {
	host string
	pid  int
}

func self() holder {
	host, _ := os.Hostname() // without it, a dead holder is still found by its age
	return holder{url.PathEscape(host), os.Getpid()}
}

func (h holder) newLock() string {
	return fmt.Sprintf("%s-%s-%d-%08x", lockFile, h.host, h.pid, rand.Uint32())
}

var lockName = regexp.MustCompile(`^` + regexp.QuoteMeta(lockFile) + `-(.*)-([1-9]\d{0,8})-[0-9a-f]{8}$`)

func holderOf(lock string) (h holder, ok bool) {
	parts := lockName.FindStringSubmatch(lock)
	if parts == nil {
		return h, false
	}
	pid, err := strconv.Atoi(parts[2])
	return holder{parts[1], pid}, err == nil
}

// ended reports whether the holder ran on this host, and no longer does.
func (h holder) ended() bool {
	return h.host != "" && h.host == self().host && errors.Is(syscall.Kill(h.pid, 0), syscall.ESRCH)
}

func (b *bucket) Lock(ctx context.Context) (unlock func(), err error) {
	lock := self().newLock()
	release := func() {
		ctx, cancel := Tidying(ctx)
		defer cancel()
		_ = b.Remove(ctx, lock) // one that stays expires
	}
	for try := 1; ; try++ {
		if err = b.writeLock(ctx, lock); err != nil {
			return nil, err
		}
		if err = b.checkAlone(ctx, lock); err == nil {
			break
		}
		release()
		if !errors.Is(err, ErrBusy) || try == lockTries {
			return nil, err
		}
		time.Sleep(rand.N(lockPause))
	}

	held, stop := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-held.Done():
				return
			case <-time.After(lockTTL / 4):
				_ = b.writeLock(held, lock) // no backup's safety rests on the lock
			}
		}
	})
	return func() {
		stop()
		renewing.Wait()
		release()
	}, nil
}

func (b *bucket) writeLock(ctx context.Context, lock string) error {
	const text = "quorate is saving a backup here.\n"
	if err := b.Put(ctx, lock, strings.NewReader(text), int64(len(text))); err != nil {
		// The lock's name would only puzzle.
		return fmt.Errorf("cannot write to %s: %w", b.Locate(""), errors.Unwrap(err))
	}
	return nil
}

// checkAlone fails if another lock is alive, and removes those that are not.
func (b *bucket) checkAlone(ctx context.Context, own string) error {
	locks, err := b.list(ctx, lockFile)
	if err != nil {
		return err
	}
	written, listed := locks[own]
	if !listed {
		return fmt.Errorf("%s does not list a file that was just written, so it cannot hold backups", b.Locate(""))
	}
	for lock, object := range locks {
		switch h, ok := holderOf(lock); {
		case !ok || lock == own:
		case h.ended() || written.LastModified.Sub(object.LastModified) > lockTTL:
			_ = b.Remove(ctx, lock) // it holds nothing either way
		default:
			return fmt.Errorf("%w in %s, by process %d on %s. If that was killed, its lock ends within a minute", ErrBusy, b.Locate(""), h.pid, h.host)
		}
	}
	return nil
}
