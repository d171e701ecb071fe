package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/render"
)

// reservationResult lists what reserve has stored, or release has deleted.
type reservationResult struct {
	Reservations []render.ReservationJSON `json:"reservations"`
}

func (a *app) reserveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reserve MACHINE",
		Short: "Clear a machine for a drain or reboot, and count it as down meanwhile",
		Long: `Makes the check of "check stop" under the lock, moves leadership off the machine, and
stores a reservation in etcd. Exits 0 if the machine may go down, and 3 if not.

From then on, every check and plan counts the machine as down. That ends when its
etcd has restarted and caught up, when it is released, or after --for. If the work
restarts etcd more than once, pass --until-released.

Running it again checks again, and renews the same holder's reservation.`,
		Example: `  quorate reserve cp-2 --for 30m && sudo reboot
  quorate reserve cp-2 --wait --until-released --holder upgrade`,
		Args: oneMachine,
	}
	t := a.target(cmd)
	cmd.ValidArgsFunction = t.complete(memberNames)
	var claim planner.Claim
	spanFlag(cmd.Flags(), &claim.For, "for", time.Hour, "how long the reservation lasts; a change of leader starts that afresh")
	wait := cmd.Flags().Bool("wait", false, "if the machine cannot be spared now, wait until it can, or until --timeout")
	cmd.Flags().BoolVar(&claim.UntilReleased, "until-released", false, "keep the reservation when the machine is back")
	cmd.Flags().StringVar(&claim.Holder, "holder", "", "`NAME` to show as the holder (default USER@HOST)")
	cmd.Flags().Var((*tolerance)(&claim.MinTolerance), "min-tolerance", "refuse unless `N` more voters can fail while it is down")
	dryRun := cmd.Flags().Bool("dry-run", false, "make the check, but reserve nothing")
	cmd.MarkFlagsMutuallyExclusive("wait", "dry-run")
	acceptYes(cmd)
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		if err := rejectEmpty(cmd, "holder"); err != nil {
			return err
		}
		if claim.Machine = args[0]; claim.Holder == "" {
			claim.Holder = controlplane.DefaultHolder()
		}
		check := planner.Check(claim.Check)
		if *dryRun {
			return t.check(ctx, check.Concern, func(view *membership.View) advice.Verdict { return advice.ExplainStop(view, check(view)) })
		}
		s, err := t.open(ctx)
		if err != nil {
			return err
		}
		defer s.Close()
		return s.reserve(ctx, claim, *wait)
	})
	return cmd
}

func (s *session) reserve(ctx context.Context, claim planner.Claim, wait bool) error {
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	check := planner.Check(claim.Check)
	view, err := s.lookFor(ctx, check.Concern)
	if err != nil {
		return err
	}
	s.noteUnseen(view)
	for {
		result := s.Reserve(ctx, view, claim)
		if !wait || advice.NotSpared(result.View, claim) == "" || len(result.Refusals) == 0 {
			s.showReserved(result)
			return nil
		}
		view, err = s.Until(ctx, check.Concern, func(view *membership.View) string { return advice.NotSpared(view, claim) })
		if err != nil {
			s.report.View, s.report.Outcome = view, advice.Waiting
			return err
		}
	}
}

func (s *session) showReserved(result controlplane.Reserved) {
	s.record(result.Result)
	stored := reservationResult{[]render.ReservationJSON{}}
	for i, r := range result.Reservations {
		stored.Reservations = append(stored.Reservations, render.Reservation(result.View.Clusters[i], r))
	}
	if s.report.Result = stored; result.Outcome != advice.OK {
		return
	}
	s.answer(result.Verdict)
	// One cluster that cannot tell when the machine is back keeps it reserved.
	r := result.Reservations[max(0, slices.IndexFunc(result.Reservations, func(r membership.Reservation) bool { return !r.EndsOnReturn() }))]
	s.note(render.Good, fmt.Sprintf("%s is %s. %s", r.Machine, advice.Tenure(r), advice.Ending(r)))
	if !r.EndsOnReturn() {
		s.out.Remedy(0, advice.ReleaseAfterwards(result.View, r.Machine))
	}
}

func (a *app) releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release MACHINE",
		Short: "End a machine's reservation",
		Long: `Deletes the reservations of a machine, so that it counts by its health again. Run it
when the work is over, or will not happen. A machine that is not reserved is no error.`,
		Example: `  quorate release cp-2
  quorate release cp-2 --holder upgrade`,
		Args: oneMachine,
	}
	t := a.target(cmd)
	cmd.ValidArgsFunction = t.complete(memberNames)
	holder := cmd.Flags().String("holder", "", "release only the reservation that `NAME` holds")
	dryRun := cmd.Flags().Bool("dry-run", false, "show the reservations, but release none")
	acceptYes(cmd)
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		if err := rejectEmpty(cmd, "holder"); err != nil {
			return err
		}
		s, err := t.open(ctx)
		if err != nil {
			return err
		}
		defer s.Close()
		return s.release(ctx, args[0], *holder, *dryRun)
	})
	return cmd
}

func (s *session) release(ctx context.Context, machine, holder string, dryRun bool) (err error) {
	view, err := s.look(ctx)
	if err != nil {
		return err
	}
	holdings, refusals := planner.ToRelease(view, machine, holder)
	released := reservationResult{[]render.ReservationJSON{}}
	for _, h := range holdings {
		verb := "Would release"
		if !dryRun {
			if failure := s.Release(ctx, h); failure != nil {
				err = errors.Join(err, failure)
				continue
			}
			verb = "Released"
		}
		released.Reservations = append(released.Reservations, render.Reservation(h.In, h.Reservation))
		s.note(render.Good, fmt.Sprintf("%s %s in %s. It was %s.", verb, h.Machine, h.In.Spec.Name, advice.Tenure(h.Reservation)))
	}
	switch {
	case len(holdings) > 0 || len(refusals) > 0:
	case holder != "":
		s.note(render.Plain, fmt.Sprintf("%s is not reserved by %s.", machine, holder))
	default:
		s.note(render.Plain, machine+" is not reserved.")
	}
	s.report.Result = released
	s.refuse(advice.ExplainAll(view, refusals))
	return err
}

func oneMachine(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("%s takes one machine at a time, but was given %d", cmd.Name(), len(args))
	}
	return someArgs("a machine")(cmd, args)
}

// acceptYes is for a command that never asks, so that scripts can pass --yes to all that write.
func acceptYes(cmd *cobra.Command) {
	cmd.Flags().BoolP("yes", "y", false, "has no effect: this command never asks")
}
