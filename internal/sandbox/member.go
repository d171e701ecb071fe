package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Launcher runs members. It is [Embedded] or [Process].
type Launcher interface {
	launch(*Member) (instance, error)
}

// instance is one run of a member.
type instance interface {
	// halt starts to end the run, as SIGTERM does if graceful, else as SIGKILL.
	halt(graceful bool)
	setFrozen(bool) error
	// exited is closed once the run has ended and its ports are free.
	exited() <-chan struct{}
}

// Member is one machine's seat in one cluster. It exists whether or not the
// cluster lists it, and whether or not etcd is running there.
type Member struct {
	// Config may be changed between runs.
	Config
	Cluster *Cluster
	Machine *Machine
	// LogFile receives the output of every run as a [Process].
	LogFile string

	client *clientv3.Client
	// joining keeps two joins from both finding the member stopped.
	joining sync.Mutex

	mu      sync.Mutex
	ids     []membership.MemberID
	run     instance
	started time.Time
	frozen  bool
}

func (m *Member) String() string { return m.Cluster.Name + "/" + m.Machine.Name }

// ID is the ID under which the member was last bootstrapped or joined.
func (m *Member) ID() (last membership.MemberID) {
	if ids := m.IDs(); len(ids) > 0 {
		last = ids[len(ids)-1]
	}
	return last
}

// IDs are all that it has had, oldest first.
func (m *Member) IDs() []membership.MemberID {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.ids)
}

func (m *Member) setID(id membership.MemberID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ids = slices.Compact(append(m.ids, id))
}

// Client talks to this member alone, as root. The sandbox closes it.
func (m *Member) Client() *clientv3.Client { return m.client }

// Start launches etcd with the member's Config, unless it is running. It does
// not wait for it to serve.
func (m *Member) Start() error { return m.start(nil) }

func (m *Member) start(env []string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if alive(m.run) {
		return nil
	}
	m.setEnv(env)
	run, err := m.Cluster.plane.opts.Launcher.launch(m)
	if err != nil {
		return fmt.Errorf("starting %s: %w", m, err)
	}
	m.run, m.started, m.frozen = run, time.Now(), false
	return nil
}

// StartFrom stops the member and starts it on another data directory.
func (m *Member) StartFrom(dataDir string) error {
	m.Kill()
	m.DataDir = dataDir
	return m.Start()
}

// Join starts a member that has been added to its cluster, given etcd's
// settings as KEY=value pairs: ETCD_NAME, ETCD_INITIAL_CLUSTER,
// ETCD_INITIAL_CLUSTER_STATE, ETCD_INITIAL_ADVERTISE_PEER_URLS and
// ETCD_ADVERTISE_CLIENT_URLS. It may be repeated, it discards what an earlier
// member left on this machine, and it does not wait for the member to serve.
//
// A member that has run before starts on the data that it has, and so does one that
// has nobody to join.
func (m *Member) Join(ctx context.Context, env []string) error {
	m.joining.Lock()
	defer m.joining.Unlock()
	config := m.Config
	config.InitialCluster = ""
	config.setEnv(env)
	if !strings.Contains(config.InitialCluster, ",") || !slices.ContainsFunc(m.Cluster.Seats(), (*Member).Running) {
		return m.start(env)
	}
	listed, err := m.Cluster.listedAt(ctx, config.PeerURL)
	if err != nil {
		return fmt.Errorf("joining %s: %w", m, err)
	}
	id := membership.MemberID(listed.ID)
	if id != m.ID() && listed.Name == "" {
		if err := m.Wipe(); err != nil {
			return err
		}
	}
	m.setID(id)
	return m.start(env)
}

// Restart kills the member, starts it again and waits until it serves.
func (m *Member) Restart(ctx context.Context) error {
	m.Kill()
	if err := m.Start(); err != nil {
		return err
	}
	return m.WaitReady(ctx)
}

// WaitReady waits until a linearizable read through this member succeeds, which
// takes a voter of a cluster with quorum. It gives up if the member exits.
func (m *Member) WaitReady(ctx context.Context) error {
	err := retry(ctx, func(ctx context.Context) error {
		if !m.Running() {
			return errNotRunning
		}
		return m.read(ctx)
	})
	if err != nil {
		return fmt.Errorf("waiting for %s to serve: %w", m, err)
	}
	return nil
}

func (m *Member) read(ctx context.Context) error {
	_, err := m.client.Get(ctx, "health")
	return err
}

// Stop shuts the member down in good order and waits for it to exit.
func (m *Member) Stop() { m.halt(true) }

// Kill ends the member without a handover and waits for it to exit.
func (m *Member) Kill() { m.halt(false) }

func (m *Member) halt(graceful bool) {
	run := m.current()
	if !alive(run) {
		return
	}
	run.halt(graceful)
	select {
	case <-run.exited():
	case <-time.After(10 * time.Second): // etcd ignores SIGTERM in some states.
		run.halt(false)
		<-run.exited()
	}
}

// Wipe kills the member and deletes its data directory.
func (m *Member) Wipe() error {
	m.Kill()
	return os.RemoveAll(m.DataDir)
}

// Freeze suspends a [Process] member: its ports accept and it answers nothing.
func (m *Member) Freeze() error { return m.setFrozen(true) }

// Thaw undoes Freeze.
func (m *Member) Thaw() error { return m.setFrozen(false) }

func (m *Member) setFrozen(frozen bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !alive(m.run) {
		return fmt.Errorf("%s: %w", m, errNotRunning)
	}
	if err := m.run.setFrozen(frozen); err != nil {
		return fmt.Errorf("%s: %w", m, err)
	}
	m.frozen = frozen
	return nil
}

// Running reports whether etcd has been launched and has not exited.
func (m *Member) Running() bool { return alive(m.current()) }

// awake reports whether the member is running and not frozen.
func (m *Member) awake() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return alive(m.run) && !m.frozen
}

// WaitExit waits until the member is not running, as happens once it is removed.
func (m *Member) WaitExit(ctx context.Context) error {
	run := m.current()
	if run == nil {
		return nil
	}
	select {
	case <-run.exited():
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for %s to exit: %w", m, ctx.Err())
	}
}

func (m *Member) current() instance {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.run
}

func (m *Member) close() {
	_ = m.client.Close() // It fails only if it is closed already.
	m.Kill()
}

func (m *Member) dir() string { return m.Cluster.dirOn(m.Machine.Name) }

func (c *Cluster) dirOn(machine string) string {
	return filepath.Join(c.plane.Dir, "machines", machine, c.Name)
}

var errNotRunning = errors.New("etcd is not running")

func alive(run instance) bool {
	if run == nil {
		return false
	}
	select {
	case <-run.exited():
		return false
	default:
		return true
	}
}
