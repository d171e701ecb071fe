package cli

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/host"
	"github.com/quorate-etcd/quorate/internal/inventory"
)

// hostOptions say how a command acts on machines.
type hostOptions struct {
	ssh         bool
	sshUser     string
	hookTimeout time.Duration
}

// hostFlags gives a command the flags of one that acts on machines.
func (t *target) hostFlags() {
	f := t.cmd.Flags()
	f.BoolVar(&t.hosts.ssh, "ssh", false, "act on other machines through the system's ssh")
	f.StringVar(&t.hosts.sshUser, "ssh-user", "", "`NAME` to log in as; implies --ssh")
	spanFlag(f, &t.hosts.hookTimeout, "hook-timeout", inventory.DefaultHookTimeout, "how long one run of a hook may take")
}

// apply puts the flags over what the inventory says.
func (o hostOptions) apply(plane *controlplane.ControlPlane) error {
	plane.Hooks.Timeout = o.hookTimeout
	if o.ssh || o.sshUser != "" {
		plane.SSH = cmp.Or(plane.SSH, &inventory.SSH{})
	}
	if o.sshUser != "" {
		if err := inventory.CheckSSHWord(o.sshUser); err != nil {
			return fmt.Errorf("--ssh-user: %w", err)
		}
		plane.SSH.User = o.sshUser
	}
	return nil
}

// fleetOf returns the way to act on the machines. Hooks and SSH must be settled by then.
func fleetOf(plane *controlplane.ControlPlane) *host.Fleet {
	fleet := host.NewFleet(plane.Specs, plane.Hooks, plane.SSH)
	fleet.NoShell = plane.NoShell
	return fleet
}

// hostAgentCommand is what quorate runs on the far side of ssh or sudo.
func (a *app) hostAgentCommand() *cobra.Command {
	cmd := &cobra.Command{Use: host.AgentCommand, Short: "Carry out another quorate's requests on this machine", Hidden: true, Args: noArgs}
	identify := cmd.Flags().Bool("identify", false, "only print what tells this build from others")
	copied := cmd.Flags().Bool("copied", false, "remove this program's file, which is a temporary copy")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		a.ran = true
		if *identify {
			build, err := host.Build()
			cmd.Println(build)
			return err
		}
		if self, err := os.Executable(); err == nil && *copied {
			_ = os.Remove(self) // the shell that made it tries again
		}
		return host.Serve(cmd.Context(), a.In, a.Out)
	}
	return cmd
}
