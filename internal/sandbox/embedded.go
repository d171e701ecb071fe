package sandbox

import (
	"errors"
	"flag"
	"io"
	"sync"

	"go.etcd.io/etcd/pkg/v3/flags"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

// Embedded runs members inside this process, without logs. They cannot be
// frozen, and one that panics, as a wiped member may, takes the process along.
type Embedded struct{}

type embedded struct {
	// halted carries whether the halt is graceful.
	halted chan bool
	done   chan struct{}
}

func (Embedded) launch(m *Member) (instance, error) {
	config, err := embedConfig(m.Config)
	if err != nil {
		return nil, err
	}
	server, err := embed.StartEtcd(config)
	if err != nil {
		return nil, err
	}
	e := &embedded{halted: make(chan bool, 1), done: make(chan struct{})}
	go func() {
		defer close(e.done)
		select {
		case graceful := <-e.halted:
			if graceful {
				server.Server.Stop()
			}
		case <-server.Server.StopNotify(): // It was removed from its cluster.
		}
		// Close waits for a server that is not yet ready, unless it has stopped.
		server.Server.HardStop()
		server.Close()
	}()
	return e, nil
}

// etcdFlags is etcd's flag set and the config that it fills. There is only one,
// because making it writes to globals that running members read.
var etcdFlags struct {
	sync.Mutex
	set              *flag.FlagSet
	parsed, defaults embed.Config
}

// embedConfig reads the command line that a process would get.
func embedConfig(c Config) (*embed.Config, error) {
	f := &etcdFlags
	f.Lock()
	defer f.Unlock()
	if f.set == nil {
		f.set, f.parsed = flag.NewFlagSet("etcd", flag.ContinueOnError), *embed.NewConfig()
		f.set.SetOutput(io.Discard)
		f.parsed.AddFlags(f.set)
		f.set.StringVar(&f.parsed.ClusterState, "initial-cluster-state", "", "")
		f.defaults = f.parsed
	}
	f.parsed = f.defaults
	if err := f.set.Parse(c.args()); err != nil {
		return nil, err
	}
	config, set := new(f.parsed), f.set
	config.ListenPeerUrls = flags.UniqueURLsFromFlag(set, "listen-peer-urls")
	config.AdvertisePeerUrls = flags.UniqueURLsFromFlag(set, "initial-advertise-peer-urls")
	config.ListenClientUrls = flags.UniqueURLsFromFlag(set, "listen-client-urls")
	config.AdvertiseClientUrls = flags.UniqueURLsFromFlag(set, "advertise-client-urls")
	config.EnableGRPCGateway = false
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	return config, nil
}

func (e *embedded) halt(graceful bool) {
	select {
	case e.halted <- graceful:
	default:
	}
}

func (e *embedded) setFrozen(bool) error { return errors.New("an embedded member cannot be frozen") }

func (e *embedded) exited() <-chan struct{} { return e.done }
