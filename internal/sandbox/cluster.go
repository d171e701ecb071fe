package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// ClusterSpec describes one etcd cluster.
type ClusterSpec struct {
	Name string
	// MemberName names members, with "{name}" standing for the machine's name.
	// It defaults to "{name}".
	MemberName string
	// ClientPort and PeerPort are the same on every machine, and are chosen if
	// zero. They do not apply where machines share an address.
	ClientPort, PeerPort int
}

// Cluster is one etcd cluster of a control plane.
type Cluster struct {
	ClusterSpec
	// ID is the ID with which the cluster was founded.
	ID membership.ClusterID

	plane *ControlPlane
	token atomic.Pointer[string]

	mu    sync.Mutex
	seats []*Member
}

func newCluster(cp *ControlPlane, index int, spec ClusterSpec) *Cluster {
	spec.MemberName = cmp.Or(spec.MemberName, "{name}")
	spec.ClientPort = cmp.Or(spec.ClientPort, firstClientPort+2*index)
	spec.PeerPort = cmp.Or(spec.PeerPort, firstClientPort+2*index+1)
	return &Cluster{ClusterSpec: spec, plane: cp}
}

func (c *Cluster) addSeat(machine *Machine) (err error) {
	opts := c.plane.opts
	m := &Member{Cluster: c, Machine: machine}
	m.LogFile = filepath.Join(m.dir(), "etcd.log")
	m.Config = Config{
		Name:    strings.ReplaceAll(c.MemberName, "{name}", machine.Name),
		DataDir: filepath.Join(m.dir(), "data"),
		Server:  machine.Server,
		Peer:    machine.Peer,
	}
	if !opts.Fsync {
		m.Flags = append(m.Flags, "--unsafe-no-fsync")
	}
	m.Flags = append(m.Flags, opts.Flags...)
	if m.ClientURL, err = c.url(machine, c.ClientPort); err != nil {
		return err
	}
	if m.PeerURL, err = c.url(machine, c.PeerPort); err != nil {
		return err
	}
	if opts.Configure != nil {
		if err := opts.Configure(m); err != nil {
			return err
		}
	}
	if m.client, err = c.dial(m); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seats = append(c.seats, m)
	return nil
}

func (c *Cluster) url(machine *Machine, port int) (string, error) {
	scheme := "https://"
	if c.plane.opts.Plain {
		scheme = "http://"
	}
	port, err := c.plane.network.port(port)
	return scheme + net.JoinHostPort(machine.Address, strconv.Itoa(port)), err
}

func (c *Cluster) bootstrap(ctx context.Context, machines []MachineSpec) error {
	var founders []*Member
	var peers []string
	for _, machine := range machines {
		m := c.Member(machine.Name)
		founders, peers = append(founders, m), append(peers, m.Name+"="+m.PeerURL)
	}
	for _, m := range founders {
		m.InitialCluster = cmp.Or(m.InitialCluster, strings.Join(peers, ","))
		if err := m.Start(); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, m := range founders {
		group.Go(func() error {
			if err := m.WaitReady(ctx); err != nil {
				return err
			}
			status, err := m.status(ctx)
			if err != nil {
				return fmt.Errorf("asking %s for its ID: %w", m, err)
			}
			m.setID(membership.MemberID(status.Header.MemberId))
			if i == 0 {
				c.ID = membership.ClusterID(status.Header.ClusterId)
			}
			return nil
		})
	}
	return group.Wait()
}

// Seats returns the member of every machine, listed or not, oldest first.
func (c *Cluster) Seats() []*Member {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.seats)
}

// Member returns the member of the machine of that name.
func (c *Cluster) Member(machine string) *Member {
	m := c.find(func(m *Member) bool { return m.Machine.Name == machine })
	if m == nil {
		panic(fmt.Sprintf("sandbox: no machine %q", machine))
	}
	return m
}

func (c *Cluster) find(match func(*Member) bool) *Member {
	seats := c.Seats()
	if i := slices.IndexFunc(seats, match); i >= 0 {
		return seats[i]
	}
	return nil
}

// Endpoints returns the client URLs of the members that are running.
func (c *Cluster) Endpoints() []string {
	var urls []string
	for _, m := range c.Seats() {
		if m.Running() {
			urls = append(urls, m.ClientURL)
		}
	}
	return urls
}

// ConnectionFlags returns the flags with which etcdctl or quorate reach the
// members that are running.
func (c *Cluster) ConnectionFlags() []string {
	return append([]string{"--endpoints=" + strings.Join(c.Endpoints(), ",")}, c.plane.ClientCert.ClientFlags()...)
}
