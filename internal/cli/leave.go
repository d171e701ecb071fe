package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/render"
)

func (a *app) leaveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "leave",
		Short: "Remove this machine from every cluster, if that is safe",
		Long: `Remove this machine's members, before you reset or destroy it. quorate finds out
which machine this is from its etcd settings: ETCD_NAME and
ETCD_INITIAL_ADVERTISE_PEER_URLS, the platform's files, the running etcd, its unit,
or a file such as /etc/default/etcd.

If this is the only member, leave removes nothing and succeeds.`,
		Example: `  quorate leave --yes && kubeadm reset
  quorate leave --name cp-3 -f inventory.yaml`,
		Args: noArgs,
	}
	c := a.changing(cmd, planner.Leave)
	name := cmd.Flags().String("name", "", "this machine's `NAME`, instead of the one in its etcd settings")
	cmd.Flags().BoolVar(&c.req.IgnoreNotFound, "ignore-not-found", false, "succeed if --name matches no member")
	c.completeFlag("name", memberNames)
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		s, err := c.open(ctx, func(plane *controlplane.ControlPlane) error {
			switch own := a.selfFromEnv(); {
			case cmd.Flags().Changed("name"):
				c.req.Self = membership.Self{Name: *name}
			case plane.NoShell != "":
				return fmt.Errorf("%s, so this is none of them. Use remove, or pass --name", plane.NoShell)
			case own.Name != "" || plane.Self == nil:
				c.req.Self = own
			default:
				c.req.Self = *plane.Self
			}
			if c.req.Self.Known() {
				return nil
			}
			if cmd.Flags().Changed("name") {
				return errors.New("--name is empty")
			}
			return c.findSelf()
		})
		if err != nil {
			return err
		}
		defer s.Close()
		return c.execute(ctx, s)
	})
	return cmd
}

// findSelf looks for etcd's settings on a host that no platform has described.
func (c *change) findSelf() error {
	self, source, err := platform.OwnMember(c.platform.Root)
	if err != nil {
		return fmt.Errorf("reading this machine's etcd settings: %w. Or pass --name", err)
	}
	if !self.Known() {
		return errors.New("this machine has no etcd settings that say which member it is. Pass --name")
	}
	c.req.Self = self
	c.note(render.Faint, fmt.Sprintf("This machine is %s, according to %s", cmp.Or(self.Name, strings.Join(self.PeerURLs, ",")), source))
	return nil
}

// selfFromEnv reads etcd's own variables, which a systemd unit shares with the
// commands that run before and after etcd.
func (a *app) selfFromEnv() membership.Self {
	self := membership.Self{Name: a.Getenv("ETCD_NAME")}
	if urls := a.Getenv("ETCD_INITIAL_ADVERTISE_PEER_URLS"); urls != "" {
		self.PeerURLs = strings.Split(urls, ",")
	}
	return self
}
