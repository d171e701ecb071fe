package datadir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/raft/v3/raftpb"
)

// etcd spells the Unix sockets in its working directory like this.
const (
	replayPeerURL   = "unix://peer:0"
	replayClientURL = "unix://client:0"
	absentPeerURL   = "unix://absent:0"
)

// checkBinary returns the absolute path of an etcd of the version wanted.
func checkBinary(ctx context.Context, name string, want Version) (string, error) {
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return "", fmt.Errorf("find the etcd binary: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	out, err := etcdCommand(ctx, path, "--version").Output()
	if err != nil {
		return "", fmt.Errorf("run %s --version: %w", path, err)
	}
	_, text, _ := strings.Cut(string(out), "etcd Version: ")
	text, _, _ = strings.Cut(text, "\n")
	got := parseVersion(strings.TrimSpace(text))
	if got == (Version{}) {
		return "", fmt.Errorf("%s is not etcd: its --version prints no etcd version", path)
	}
	if want != (Version{}) && got != want {
		return "", fmt.Errorf("%s is etcd %s, but the data was written by etcd %s", path, got, want)
	}
	return path, nil
}

// etcdCommand leaves out the ETCD_ variables, which could point the process at
// the source's own directories.
func etcdCommand(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "ETCD_") && !strings.HasPrefix(v, "ETCD_UNSUPPORTED_ARCH=")
	})
	dieWithParent(cmd)
	return cmd
}

// replayWithBinary has an etcd binary apply the pending requests to the
// workspace's database. They are handed to it as the committed log of a
// throwaway cluster whose second voter does not exist. So it never leads and
// expires no lease, knows no old member to call, and takes a learner's data too.
func (s *Source) replayWithBinary(ctx context.Context, binary string, work *workspace) error {
	dataDir, last := work.output, firstIndex
	voters := []Member{{Name: "replay", PeerURLs: []string{replayPeerURL}}, {Name: "absent", PeerURLs: []string{absentPeerURL}}}
	err := withBackend(datadir.ToBackendFileName(dataDir), func(be backend.Backend) error {
		_, err := bootstrap(dataDir, be, voters, func(log *wal.WAL) (err error) {
			last, err = s.copyRequests(ctx, log)
			return err
		})
		return err
	})
	if err != nil {
		return err
	}
	if err := runUntilApplied(ctx, binary, work, last); err != nil {
		return err
	}
	snapshots, err := os.ReadDir(datadir.ToSnapDir(dataDir))
	for _, f := range snapshots {
		if f.Name() != "db" {
			err = errors.Join(err, os.Remove(filepath.Join(datadir.ToSnapDir(dataDir), f.Name())))
		}
	}
	return errors.Join(err, os.RemoveAll(datadir.ToWALDir(dataDir)))
}

// copyRequests commits the pending requests to log, and returns the last's index.
func (s *Source) copyRequests(ctx context.Context, log *wal.WAL) (uint64, error) {
	log.SetUnsafeNoFsync()
	index := firstIndex
	add := func(data []byte) error {
		index++
		return log.Save(&raftpb.HardState{Term: new(firstTerm), Commit: new(index)},
			[]*raftpb.Entry{{Term: new(firstTerm), Index: new(index), Data: data}})
	}
	err := s.log.entriesAfter(ctx, s.AppliedIndex, func(e *raftpb.Entry) error {
		if !changesData(decodeRequest(e)) {
			return nil
		}
		return add(e.Data)
	})
	last := index
	// etcd takes a snapshot only when it is more than --snapshot-count entries
	// past the one before, so one more entry ensures one that covers the last.
	return last, errors.Join(err, add(nil))
}

// runUntilApplied runs etcd until it has taken a raft snapshot at or past
// index. It commits its database first, so it can then be killed.
func runUntilApplied(ctx context.Context, binary string, work *workspace, index uint64) error {
	output, err := os.Create(filepath.Join(work.dir, "etcd.log"))
	if err != nil {
		return err
	}
	defer output.Close()
	runCtx, kill := context.WithCancel(ctx)
	defer kill()
	cmd := etcdCommand(runCtx, binary, "--name=replay", "--data-dir="+work.output,
		"--listen-peer-urls="+replayPeerURL, "--initial-advertise-peer-urls="+replayPeerURL,
		"--listen-client-urls="+replayClientURL, "--advertise-client-urls="+replayClientURL,
		"--snapshot-count=1", "--quota-backend-bytes=-1", "--logger=zap", "--log-level=error")
	cmd.Dir, cmd.Stdout, cmd.Stderr = work.dir, output, output
	// The child dies with the thread that started it, so keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for poll := time.Tick(50 * time.Millisecond); ; {
		select {
		case err := <-exited:
			if ctx.Err() != nil {
				return ctx.Err()
			}
			said, _ := os.ReadFile(output.Name())
			return fmt.Errorf("%s stopped early (%w). Its output was %.600q", binary, cmp.Or(err, errors.New("exit status 0")), said)
		case <-poll:
			if newestSnapshot(work.output) >= index {
				kill()
				<-exited
				return nil
			}
		}
	}
}

func newestSnapshot(dataDir string) (newest uint64) {
	files, _ := os.ReadDir(datadir.ToSnapDir(dataDir)) // a failure is no snapshot yet
	for _, f := range files {
		var term, index uint64
		if _, err := fmt.Sscanf(f.Name(), "%016x-%016x.snap", &term, &index); err == nil {
			newest = max(newest, index)
		}
	}
	return newest
}
