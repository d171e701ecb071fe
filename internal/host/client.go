package host

import (
	"context"
	"errors"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// client is a [Host] on the side where the operator is. It runs the hooks, and leaves
// the rest to requests.
type client struct {
	fleet   *Fleet
	machine *membership.Machine
	target  target
}

var errNoDataDir = errors.New("hooks run its etcd, so the inventory must give the cluster's dataDir")

// hooked reports whether the inventory's hooks stand in for the machine's supervisor.
func (c *client) hooked() bool { return len(c.fleet.hooks.Start) > 0 }

// blind reports whether err only means that the data of a hooked machine is out of sight.
func (c *client) blind(err error) bool {
	return c.hooked() && (errors.Is(err, errNoDataDir) || errors.Is(err, ErrNoSSH))
}

func (c *client) Describe(ctx context.Context) (membership.Host, error) {
	facts, err := describeRequest.send(ctx, c, nothing{})
	if c.blind(err) {
		return membership.Host{Supervisor: membership.InventoryHooks}, nil
	}
	return facts, err
}

func (c *client) Stop(ctx context.Context) error {
	var err error
	switch {
	case len(c.fleet.hooks.Stop) > 0:
		if err := c.runHook(ctx, planner.Stop, nil); err != nil {
			return err
		}
		if _, err = awaitStopRequest.send(ctx, c, nothing{}); c.blind(err) || errors.Is(err, ErrNoSSH) || errors.Is(err, ErrNoEtcd) {
			return nil // the hook's word must do
		}
	case c.hooked():
		if facts, describeErr := c.Describe(ctx); describeErr != nil || facts.Stopped {
			return describeErr
		}
		err = errors.New("the inventory has hooks.start but no hooks.stop")
	default:
		_, err = stopRequest.send(ctx, c, nothing{})
	}
	return err
}

func (c *client) Start(ctx context.Context, settings *membership.Settings) error {
	switch {
	case !c.hooked():
		_, err := startRequest.send(ctx, c, settings)
		return err
	case settings == nil && !c.fleet.hooks.KeepsData:
		return errors.New("the start hook may empty the data directory. If it never does, say so with hooks.keepsData in the inventory")
	}
	return c.runHook(ctx, planner.Start, settings)
}

func (c *client) MoveAside(ctx context.Context, seen membership.Host) (string, error) {
	return moveAsideRequest.send(ctx, c, seen)
}

func (c *client) runHook(ctx context.Context, action planner.Action, settings *membership.Settings) error {
	return c.fleet.hooks.Run(ctx, planner.Step{Action: action, Cluster: c.target.Cluster, Machine: c.machine, Settings: settings})
}
