package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// An instance is one etcd of this machine, as it was set up when a request began.
type instance struct {
	supervisor supervisor
	kind       membership.Supervisor
	unit       string
	// flags are those of its settings that are on its command line.
	settings, flags layout.Settings
	// dataDir and walDir can be opened from here. walDir is empty for the usual place.
	dataDir, walDir string
	// user is who etcd runs as, if that is known and not root.
	user   string
	root   layout.Root
	target target
}

// A supervisor starts and stops one etcd. Every call may be repeated.
type supervisor interface {
	// check fails if the supervisor could not bring etcd back as it is.
	check(context.Context) error
	// idle reports whether it neither runs etcd nor is about to.
	idle(context.Context) (bool, error)
	// stop and start set things going, and need not wait for the end.
	stop(context.Context) error
	start(context.Context) error
	// enable has etcd start at boot.
	enable(context.Context) error
	// edit returns the edits that change these settings, and makes none of them.
	edit([]membership.Setting) ([]edit, error)
}

func (e *instance) peerURLs() []string {
	urls, _ := e.settings.URLs("initial-advertise-peer-urls") // etcd would not start with a bad one
	return urls
}

func (e *instance) clientPorts() []int {
	advertised, _ := e.settings.URLs("advertise-client-urls") // as above
	listened, _ := e.settings.URLs("listen-client-urls")
	if len(advertised)+len(listened) == 0 {
		return []int{2379}
	}
	return seq.Map(append(advertised, listened...), func(url string) int { return membership.ParseAddress(url).Port })
}

// stopped takes the supervisor's word, and that of etcd's own locks, which also show an
// etcd that was started by hand.
func (e *instance) stopped(ctx context.Context) (bool, error) {
	if idle, err := e.supervisor.idle(ctx); err != nil || !idle {
		return false, err
	}
	inUse, err := datadir.InUse(e.dataDir, e.walDir)
	return err == nil && !inUse, err
}

func (e *instance) describe(ctx context.Context) (membership.Host, error) {
	facts, err := e.look(ctx)
	if err != nil {
		return facts, err
	}
	if e.settings.IsOn("force-new-cluster") {
		return facts, fmt.Errorf("%s has force-new-cluster set, so its next start would create a separate cluster. Remove that setting", e.unit)
	}
	err = cmp.Or(e.supervisor.check(ctx), e.checkMounted(facts), checkRoom(e.dataDir, logSegment-min(logSegment, e.place().LeftOver())))
	if err != nil || e.target.OnlyRestarts || e.kind == membership.PlatformService {
		return facts, err
	}
	return facts, cmp.Or(e.checkMovable(), e.checkSettable())
}

// look gathers the facts, without asking whether anything could be done about them.
func (e *instance) look(ctx context.Context) (facts membership.Host, err error) {
	facts = membership.Host{Supervisor: e.kind, Unit: e.unit, Name: e.settings["name"], PeerURLs: e.peerURLs(), DataDir: e.dataDir}
	facts.Flags = slices.Sorted(maps.Keys(e.flags))
	if facts.Stopped, err = e.stopped(ctx); err != nil {
		return facts, err
	}
	if facts.FreeBytes, err = freeBytes(e.dataDir); err != nil {
		return facts, err
	}
	facts.FreeBytes += e.place().LeftOver()
	return facts, e.readData(&facts)
}

func (e *instance) stop(ctx context.Context) error {
	if err := e.supervisor.stop(ctx); err != nil {
		return err
	}
	return e.awaitStop(ctx)
}

func (e *instance) awaitStop(ctx context.Context) error {
	return await(ctx, "etcd still runs on "+e.dataDir, func() (bool, error) { return e.stopped(ctx) })
}

func (e *instance) start(ctx context.Context, settings *membership.Settings) error {
	if settings == nil {
		return e.supervisor.start(ctx)
	}
	if changes := e.changes(settings); len(changes) > 0 {
		if _, err := e.edits(changes); err != nil {
			return err
		}
		// In this order, an etcd that runs always has the settings that its files have.
		if err := e.stop(ctx); err != nil {
			return err
		}
		if err := e.set(changes); err != nil {
			return err
		}
	}
	if err := e.makeDataDir(); err != nil {
		return err
	}
	if err := e.supervisor.enable(ctx); err != nil {
		return err
	}
	return e.supervisor.start(ctx)
}

// changes returns what must be set anew for a member with these settings. Where its
// address is new, that includes where it listens.
func (e *instance) changes(settings *membership.Settings) []membership.Setting {
	wanted := settings.List()
	peerURLs := []string{cmp.Or(settings.InitialAdvertisePeerURLs, e.settings.Peer().String())}
	for _, s := range e.settings.Changes(cmp.Or(settings.Name, e.settings.Name()), peerURLs, e.settings.DataDir()) {
		if !slices.ContainsFunc(wanted, func(w membership.Setting) bool { return w.Flag == s.Flag }) {
			wanted = append(wanted, s)
		}
	}
	return seq.Filter(wanted, func(s membership.Setting) bool { return e.settings[s.Flag] != s.Value })
}

// checkSettable tries out the edits that a new member would need.
func (e *instance) checkSettable() error {
	if e.kind == membership.InventoryHooks {
		return nil
	}
	listeners, err := e.settings.URLs("listen-peer-urls")
	if err != nil {
		return fmt.Errorf("%s: %w", e.unit, err)
	}
	reachable := slices.ContainsFunc(listeners, func(url string) bool { at, _ := layout.ParseEndpoint(url); return !at.Localhost() })
	if !reachable && len(e.target.Addresses) > 0 && !membership.IsLocalHost(e.target.Addresses[0]) {
		return fmt.Errorf("%w for a cluster: %s listens for peers only on localhost. Give it listen-peer-urls, listen-client-urls and any certificates", ErrNoEtcd, e.unit)
	}
	const url = "https://192.0.2.1:2380"
	edits, err := e.edits(e.changes(&membership.Settings{
		Name: "trial", InitialCluster: "trial=" + url, InitialAdvertisePeerURLs: url, AdvertiseClientURLs: url,
	}))
	for _, edit := range edits {
		err = cmp.Or(err, checkWritable(edit.file.Path))
	}
	return err
}

// byHooks is the supervisor of an etcd that hooks run, on the machine's side. Only
// etcd's own locks can tell that it runs.
type byHooks struct{}

var errByHooks = errors.New("only the inventory's hooks start and stop this etcd")

func (byHooks) check(context.Context) error               { return nil }
func (byHooks) idle(context.Context) (bool, error)        { return true, nil }
func (byHooks) stop(context.Context) error                { return errByHooks }
func (byHooks) start(context.Context) error               { return errByHooks }
func (byHooks) enable(context.Context) error              { return errByHooks }
func (byHooks) edit([]membership.Setting) ([]edit, error) { return nil, errByHooks }
