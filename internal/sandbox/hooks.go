package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Hooks is the argument lists of an inventory file's hooks.
type Hooks struct {
	Start []string `yaml:",omitempty,flow"`
	Stop  []string `yaml:",omitempty,flow"`
	// KeepsData also has the inventory say where the data is.
	KeepsData bool `yaml:"keepsData,omitempty"`
}

// HookCall records one run of a hook.
type HookCall struct {
	// Hook is "start" or "stop".
	Hook, Cluster, Machine string
}

// hookScript hands a request to the process that owns the members, so that they
// outlive whoever ran the hook. It opens its pipes for reading and writing
// because such an open never blocks.
const hookScript = `set -e
dir=${0%/*}
[ -p "$dir/requests" ] || { echo 'the sandbox is closed' >&2; exit 1; }
mkfifo "$dir/reply.$$"
exec 3<>"$dir/reply.$$"
echo "reply.$$|$1|$QUORATE_CLUSTER|$QUORATE_MACHINE|ETCD_NAME=$ETCD_NAME\
|ETCD_INITIAL_CLUSTER=$ETCD_INITIAL_CLUSTER\
|ETCD_INITIAL_CLUSTER_STATE=$ETCD_INITIAL_CLUSTER_STATE\
|ETCD_INITIAL_ADVERTISE_PEER_URLS=$ETCD_INITIAL_ADVERTISE_PEER_URLS\
|ETCD_ADVERTISE_CLIENT_URLS=$ETCD_ADVERTISE_CLIENT_URLS" 1<>"$dir/requests"
read -r failure <&3
[ -z "$failure" ] || { echo "$failure" >&2; exit 1; }
`

// Hooks returns hooks that start a member with [Member.Join] and stop it with
// [Member.Kill]. Both may be repeated, and finish even if their caller is killed.
func (cp *ControlPlane) Hooks() (Hooks, error) {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	dir := filepath.Join(cp.Dir, "hooks")
	script := filepath.Join(dir, "hook")
	if cp.hooks == nil {
		err := writeFile(script, []byte(hookScript))
		if err == nil {
			cp.hooks, err = serveHooks(cp, dir)
		}
		if err != nil {
			return Hooks{}, fmt.Errorf("setting up hooks: %w", err)
		}
	}
	return Hooks{Start: []string{"/bin/sh", script, "start"}, Stop: []string{"/bin/sh", script, "stop"}, KeepsData: true}, nil
}

// HookCalls returns the runs of [ControlPlane.Hooks] so far, in order.
func (cp *ControlPlane) HookCalls() []HookCall {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	return slices.Clone(cp.hookCalls)
}

type hookServer struct {
	requests *os.File
	cancel   context.CancelFunc
	wg       sync.WaitGroup
}

func serveHooks(cp *ControlPlane, dir string) (*hookServer, error) {
	path := filepath.Join(dir, "requests")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	requests, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &hookServer{requests: requests, cancel: cancel}
	s.wg.Go(func() {
		for lines := bufio.NewScanner(requests); lines.Scan() && ctx.Err() == nil; {
			if f := strings.Split(lines.Text(), "|"); len(f) > 4 {
				s.wg.Go(func() {
					reply(filepath.Join(dir, f[0]), cp.runHook(ctx, HookCall{Hook: f[1], Cluster: f[2], Machine: f[3]}, f[4:]))
				})
			}
		}
	})
	return s, nil
}

func (cp *ControlPlane) runHook(ctx context.Context, call HookCall, env []string) error {
	cp.mu.Lock()
	cp.hookCalls = append(cp.hookCalls, call)
	cp.mu.Unlock()
	for _, c := range cp.Clusters {
		m := c.find(func(m *Member) bool { return c.Name == call.Cluster && m.Machine.Name == call.Machine })
		switch {
		case m == nil:
		case call.Hook == "start":
			return m.Join(ctx, env)
		default:
			m.Kill()
			return nil
		}
	}
	return fmt.Errorf("the sandbox has no machine %q in a cluster %q", call.Machine, call.Cluster)
}

// reply answers a hook, unless that has been killed meanwhile.
func reply(path string, failure error) {
	pipe, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	_ = os.Remove(path)
	if err != nil {
		return
	}
	defer pipe.Close()
	line := ""
	if failure != nil {
		line = failure.Error()
	}
	_, _ = fmt.Fprintln(pipe, line)
}

func (s *hookServer) close() error {
	s.cancel()
	removeErr := os.Remove(s.requests.Name())
	// On macOS closing a pipe does not wake its reader, but a line does.
	_, wakeErr := fmt.Fprintln(s.requests)
	s.wg.Wait()
	return errors.Join(removeErr, wakeErr, s.requests.Close())
}
