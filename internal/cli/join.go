package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
	"github.com/quorate-etcd/quorate/internal/render"
)

// joining is the state of the join command.
type joining struct {
	*change
	address, cluster, dataDir, write string
	seat                             membership.MemberSpec
	format                           render.SettingsFormat
	noWait                           bool
}

func (a *app) joinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join",
		Short: "Add this machine as a learner, print its etcd settings, and promote it",
		Long: `Add this machine to one etcd cluster as a learner, and print or write the settings
that its etcd must start with. You start etcd. join waits until it has caught up,
and then promotes it. It is always safe to run join again.

With --no-wait, join returns after it gives the settings. A script can then start
etcd and run join again. With --data-dir, join refuses a directory that has the
data of a removed member or of another cluster.

If the --write file exists, only these settings are changed in it. A copy of the
old file is kept next to it.`,
		Example: `  quorate join --name cp-4 --address 192.0.2.4 --endpoints https://192.0.2.1:2379 --cacert ca.crt --cert client.crt --key client.key
  quorate join --name cp-4 -f inventory.yaml --yes --no-wait --write /etc/etcd/join.env
  systemctl start etcd && quorate join --name cp-4 -f inventory.yaml --yes`,
		Args: noArgs,
	}
	j := &joining{change: a.changing(cmd, planner.Join), format: render.EnvFile}
	f := cmd.Flags()
	f.StringVar(&j.req.Self.Name, "name", "", "this machine's `NAME` [$ETCD_NAME]")
	f.StringVar(&j.address, "address", "", "its `ADDRESS`, if the inventory does not give it; the ports are those of the members")
	f.StringVar(&j.seat.PeerURL, "peer-url", "", "its peer `URL`, instead of one made from the address [$ETCD_INITIAL_ADVERTISE_PEER_URLS]")
	f.StringVar(&j.seat.ClientURL, "client-url", "", "its client `URL`, instead of one made from the address [$ETCD_ADVERTISE_CLIENT_URLS]")
	f.StringVar(&j.cluster, "cluster", "", "the `CLUSTER` to join, if there are several")
	f.StringVar(&j.dataDir, "data-dir", "", "etcd's data `DIRECTORY`, to be checked and put in the settings [$ETCD_DATA_DIR]")
	f.Var(&j.format, "format", "the format of the settings")
	f.StringVar(&j.write, "write", "", "put the settings in this `FILE` instead of standard output")
	f.BoolVar(&j.noWait, "no-wait", false, "return after giving the settings, and do not promote")
	completeFlag(cmd, "format", string(render.EnvFile), string(render.FlagList), string(render.ConfigFile))
	j.completeFlag("cluster", clusterNames)
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error { return j.join(ctx) })
	return cmd
}

// join is two runs with the settings between them. The lock is free meanwhile,
// however long etcd takes to be started.
func (j *joining) join(ctx context.Context) error {
	if err := j.readSelf(); err != nil {
		return err
	}
	if j.write != "" && !j.dryRun {
		if err := j.checkWrite(); err != nil {
			return fmt.Errorf("--write: %w", err)
		}
	}
	if j.write == "" && j.output == textOutput && !j.dryRun {
		j.out = j.log // standard output is for the settings alone
	}
	s, err := j.open(ctx, j.oneCluster(&j.cluster), j.addToInventory)
	if err != nil {
		return err
	}
	defer s.Close()
	plan, err := j.propose(ctx, s)
	if err != nil || j.dryRun || j.report.Outcome != advice.OK {
		return err
	}
	if plan == nil {
		return j.emit(j.report.View)
	}

	ctx, cancel := j.bounded(ctx)
	defer cancel()
	j.req.AddOnly = true
	result := j.carryOut(ctx, s, plan)
	if result.Outcome == advice.OK {
		j.record(result)
		if err := j.emit(result.View); err != nil {
			return err
		}
		if j.noWait {
			j.note(render.Plain, "Start etcd with these settings. Then run join again without --no-wait to promote it.")
			j.note(render.Faint, "Until etcd starts there, status shows its ID and not its name, unless an inventory lists it.")
			return nil
		}
		added := result.Steps
		j.req.AddOnly, j.req.Data = false, nil // the directory has passed, and etcd is about to fill it
		s.Notify = withoutSettings(s.Notify)
		result = j.carryOut(ctx, s, plan)
		result.Steps = append(added, result.Steps...)
	}
	j.log.Blank()
	j.account(result)
	return nil
}

// withoutSettings keeps progress from repeating the settings that join has given.
func withoutSettings(notify func(reconcile.Event)) func(reconcile.Event) {
	return func(e reconcile.Event) {
		e.Step.Settings = nil
		notify(e)
	}
}

// readSelf checks what the flags and etcd's variables say of this machine.
func (j *joining) readSelf() (err error) {
	first := func(variable string) string {
		head, _, _ := strings.Cut(j.Getenv(variable), ",")
		return head
	}
	if j.req.Self.Name = cmp.Or(j.req.Self.Name, j.Getenv("ETCD_NAME")); j.req.Self.Name == "" {
		return errors.New("join needs this machine's name. Pass --name")
	}
	if err := inventory.CheckName(j.req.Self.Name); err != nil {
		return fmt.Errorf("--name: %w", err)
	}
	if j.address == "" {
		j.seat.PeerURL = cmp.Or(j.seat.PeerURL, first("ETCD_INITIAL_ADVERTISE_PEER_URLS"))
		j.seat.ClientURL = cmp.Or(j.seat.ClientURL, first("ETCD_ADVERTISE_CLIENT_URLS"))
	} else if j.address, err = inventory.ParseHost(j.address); err != nil {
		return fmt.Errorf("--address: %w", err)
	}
	for _, given := range []*string{&j.seat.PeerURL, &j.seat.ClientURL} {
		if *given == "" {
			continue
		}
		// Without a default scheme, one that is missing is an error.
		if *given, err = inventory.ParseURL(*given, ""); err != nil {
			return err
		}
		u, _ := url.Parse(*given) // checked just above
		j.address = cmp.Or(j.address, u.Hostname())
	}

	if j.dataDir = cmp.Or(j.dataDir, j.Getenv("ETCD_DATA_DIR")); j.dataDir == "" {
		return nil
	}
	identity, err := datadir.ReadIdentity(cmp.Or(j.Getenv("ETCD_WAL_DIR"), j.dataDir))
	if err != nil && !errors.Is(err, datadir.ErrNoData) {
		return fmt.Errorf("--data-dir: %w", err)
	}
	j.req.Data = &planner.DataDir{Path: j.dataDir, ClusterID: identity.ClusterID, MemberID: identity.MemberID}
	return nil
}

// addToInventory puts this machine in the inventory, as the flags describe it.
func (j *joining) addToInventory(plane *controlplane.ControlPlane) error {
	if len(j.files) == 0 && j.address == "" {
		return errors.New("join needs this machine's address. Pass --address, --peer-url or -f")
	}
	j.req.Clusters = []string{j.cluster}
	plane.Amend(func(inv *membership.Inventory) error {
		inv.Platform.StartHook = false // whoever runs join starts etcd
		inv.Machines = slices.Clone(inv.Machines)
		if inv.Source == membership.NoInventory {
			inv.Machines = append(inv.Machines, membership.Machine{Name: j.req.Self.Name})
		}
		if machine := inv.Machine(j.req.Self.Name); machine != nil && j.address != "" {
			machine.Addresses, machine.Members = []string{j.address}, map[string]membership.MemberSpec{j.cluster: j.seat}
		}
		return nil
	})
	return nil
}

// emit gives out the settings of this machine's member.
func (j *joining) emit(view *membership.View) error {
	member := view.Cluster(j.cluster).MemberOn(view.Inventory.Machine(j.req.Self.Name))
	if member == nil {
		return fmt.Errorf("%s was added, but is no longer a member. Run join again", j.req.Self.Name)
	}
	settings := j.withDataDir(member.Settings().List())
	j.report.Result = struct {
		Settings map[string]string `json:"settings"`
	}{render.Variables(settings)}

	text := j.format.Format(settings)
	var err error
	switch {
	case j.write != "":
		err = j.writeSettings(settings)
	case j.output == textOutput:
		_, err = io.WriteString(j.Out, text)
	case !j.noWait:
		j.log.Verbatim(0, text) // the document comes only at the end
	}
	if err != nil {
		return fmt.Errorf("writing the settings: %w. The learner was added. Run join again", err)
	}
	return nil
}
