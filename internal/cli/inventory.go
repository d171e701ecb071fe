package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/render"
)

type inventoryResult struct {
	Inventory string `json:"inventory"`
}

func (a *app) inventoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inventory",
		Short: "Print an inventory file for this control plane, to edit and keep",
		Long: `Print an inventory file that lists every machine that is known, and one for each other
member. With that file, apply has nothing to remove. It has no password, hook or ssh
setting. Nothing is changed.

Without quorum, it prints what the survivors know, and exits 4.`,
		Example: `  quorate inventory > inventory.yaml
  quorate inventory --endpoints https://192.0.2.1:2379 --cacert ca.crt --cert client.crt --key client.key`,
		Args: noArgs,
	}
	t := a.target(cmd)
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		a.out = a.log // standard output is for the file alone
		s, err := t.open(ctx)
		if err != nil {
			return err
		}
		defer s.Close()
		view, err := s.look(ctx)
		if err != nil {
			return err
		}
		t.noteUnseen(view)
		text := "# apply removes a member whose machine is not listed here.\n"
		if s.plane.Description != "" {
			text += "# The platform gives the clusters. Use this file on the same host, or with the same flags.\n"
		}
		for _, c := range view.Clusters {
			switch doubt := planner.Unproved(c); {
			case doubt == nil:
			case doubt.Cause != planner.QuorumLost || len(c.Members) == 0:
				return advice.Explain(view, doubt)
			default:
				t.report.Outcome = advice.QuorumLost
				warning := c.Spec.Name + " has lost quorum, so its members are from one survivor's list, which may be out of date."
				t.note(render.Warn, warning)
				text += "# " + warning + "\n"
			}
		}
		data, err := inventory.Marshal(s.plane.Draft(view))
		if err != nil {
			return err
		}
		if t.report.Result = (inventoryResult{text + string(data)}); a.output == textOutput {
			_, err = fmt.Fprint(a.Out, text, string(data))
		}
		return err
	})
	return cmd
}
