package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/backup"
	"github.com/quorate-etcd/quorate/internal/backup/store"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/render"
)

// backupResult is the result of every command that saves backups.
type backupResult struct {
	Backups []backup.Backup `json:"backups"`
	// Pruned are those that were removed or, in a dry run, would be.
	Pruned []backup.Backup `json:"pruned"`
}

// backups returns the command's result, which it starts if need be.
func (a *app) backups() *backupResult {
	result, ok := a.report.Result.(*backupResult)
	if !ok {
		result = &backupResult{Backups: []backup.Backup{}, Pruned: []backup.Backup{}}
		a.report.Result = result
	}
	return result
}

func (a *app) reportBackup(saved backup.Backup, warnings []advice.Finding) {
	result := a.backups()
	result.Backups = append(result.Backups, saved)
	a.out.Textf(0, render.Good, "Saved and verified %s: %s at revision %d, %s.", saved.Path, saved.Cluster, saved.Revision, humanize.Bytes(uint64(saved.Size)))
	a.warn(a.out, warnings...)
}

// A destination is a store that a command saves to, with the flags for that.
type destination struct {
	cmd       *cobra.Command
	s3        *store.S3Options
	encryptTo []string

	// These are set by open.
	store      store.Store
	recipients backup.Recipients
}

func destinationFlags(cmd *cobra.Command) *destination {
	d := &destination{cmd: cmd, s3: s3Flags(cmd)}
	cmd.Flags().StringArrayVar(&d.encryptTo, "encrypt-to", nil, "encrypt backups to this age `RECIPIENT`: a public key, or a file of them; may be repeated")
	return d
}

// open checks the flags, and finds the keys and the credentials.
func (d *destination) open(ctx context.Context, a *app, location string) (err error) {
	if err := cmp.Or(rejectEmpty(d.cmd, storeFlagNames...), checkStore(location, mountIt)); err != nil {
		return err
	}
	if d.recipients, err = backup.ParseRecipients(d.encryptTo, a.stdin(d.encryptTo...)); err != nil {
		return fmt.Errorf("--encrypt-to: %w", err)
	}
	d.store, err = store.Open(ctx, location, *d.s3)
	return err
}

// peek lists the store without its lock. A directory is made by the first save.
func (d *destination) peek(ctx context.Context) (backup.Listing, error) {
	listing, err := backup.List(ctx, d.store)
	if errors.Is(err, fs.ErrNotExist) {
		return backup.Listing{Store: d.store}, nil
	}
	return listing, err
}

// saving is the state of backup save.
type saving struct {
	*target
	to         *destination
	cluster    string
	identities []string
	keep       int
	dryRun     bool
}

func (a *app) backupSaveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "save STORE",
		Short: "Save every etcd cluster, from a member that is proved current",
		Long: `Save every etcd cluster of the control plane in a directory, or under
s3://BUCKET/PREFIX. Each snapshot is verified, encrypted if you ask, stored and read
back. Only then is it listed as a backup. It needs quorum, writes nothing to etcd and
asks no question. A snapshot for S3 or for encryption waits under $TMPDIR.

--keep removes the oldest backups of each cluster, and only if every cluster was saved.
It never removes those from before the cluster's ID changed or its revision fell, nor
any other file.`,
		Example: `  quorate backup save /var/backups/etcd --keep 30
  quorate backup save s3://backups/prod --keep 30 --encrypt-to recipients.txt
  quorate backup save s3://backups/prod --s3-endpoint https://s3.example.org --s3-cacert ca.crt`,
		Args: oneStore,
	}
	s := &saving{target: a.target(cmd), to: destinationFlags(cmd)}
	f := cmd.Flags()
	f.StringVar(&s.cluster, "cluster", "", "save only the etcd cluster with this `NAME`")
	f.IntVar(&s.keep, "keep", 0, "keep the newest `N` backups of each cluster (default: all)")
	f.StringArrayVar(&s.identities, "identity", nil, "first check that a private key in this `FILE` could decrypt the backup")
	f.BoolVar(&s.dryRun, "dry-run", false, "show what would be saved and pruned, but change nothing")
	// Scripts pass it to every command that changes something.
	f.BoolP("yes", "y", false, "")
	cmd.Flag("yes").Hidden = true
	s.completeFlag("cluster", clusterNames)
	cmd.RunE = a.run(func(ctx context.Context, args []string) error { return s.save(ctx, args[0]) })
	return cmd
}

func (s *saving) save(ctx context.Context, location string) error {
	if s.cmd.Flags().Changed("keep") && s.keep < 1 {
		return errors.New("--keep must be at least 1. To keep every backup, leave it out")
	}
	if err := s.to.open(ctx, s.app, location); err != nil {
		return err
	}
	if err := s.checkIdentities(); err != nil {
		return err
	}
	session, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	clusters := session.plane.ClusterNames()
	if s.cluster != "" {
		clusters = []string{s.cluster}
	}
	if err := knownClusters(clusters...)(session.plane); err != nil {
		return err
	}
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	s.backups()
	if s.dryRun {
		return s.cutShort(ctx, s.preview(ctx, session, clusters))
	}
	return s.cutShort(ctx, s.saveAndPrune(ctx, session, clusters))
}

func (s *saving) checkIdentities() error {
	if len(s.identities) == 0 {
		return nil
	}
	if len(s.to.encryptTo) == 0 {
		return errors.New("--identity does not encrypt. Pass --encrypt-to with the public key")
	}
	identities, err := s.readIdentities(s.identities)
	if err == nil && !s.to.recipients.OpenedBy(identities) {
		err = errors.New("--identity is the wrong key for --encrypt-to: it could not decrypt the backup. Nothing was saved")
	}
	return err
}

// eachCluster looks anew for each cluster, since the one before may have taken long.
// One cluster's trouble is reported, and is no reason to leave the others unsaved.
func (s *saving) eachCluster(ctx context.Context, session *session, clusters []string, do func(*membership.Cluster) error) error {
	for _, name := range clusters {
		view, err := session.look(ctx)
		if err != nil {
			return err
		}
		if err := do(view.Cluster(name)); err != nil && ctx.Err() != nil {
			return err
		} else if err != nil {
			s.fail(err)
		}
	}
	return nil
}

func (s *saving) saveAndPrune(ctx context.Context, session *session, clusters []string) error {
	w, err := backup.NewWriter(ctx, s.to.store, s.to.recipients)
	if err != nil {
		return fmt.Errorf("%w. Nothing was saved", err)
	}
	defer w.Close()
	err = s.eachCluster(ctx, session, clusters, func(cluster *membership.Cluster) error {
		_, err := session.saver().Backup(ctx, w, cluster)
		return err
	})
	result := s.backups()
	if len(result.Backups) < len(clusters) {
		if s.keep > 0 {
			s.note(render.Plain, "Nothing was pruned.")
		}
		return err
	}
	for _, saved := range result.Backups {
		removed, err := w.Prune(ctx, saved, s.keep)
		for _, old := range removed {
			s.reportPruned("Pruned", old)
		}
		if err != nil {
			return fmt.Errorf("the backup was saved, but pruning failed: %w", err)
		}
	}
	return nil
}

func (s *saving) preview(ctx context.Context, session *session, clusters []string) error {
	listing, err := s.to.peek(ctx)
	if err != nil {
		return err
	}
	var prunable []backup.Backup
	err = s.eachCluster(ctx, session, clusters, func(cluster *membership.Cluster) error {
		origin, err := session.saver().Origin(ctx, cluster)
		if err != nil {
			return err
		}
		place := listing.Place(origin.Record)
		origin.History = place.History
		s.note(render.Plain, fmt.Sprintf("Would save %s from %s, at revision %d, in %s.", origin.Cluster, origin.Member, origin.Revision, listing.Store.Locate("")))
		s.warn(s.out, backup.Warnings(origin.Record, place)...)
		for _, old := range listing.Prunable(origin.Record, s.keep) {
			prunable = append(prunable, listing.Backup(old))
		}
		return nil
	})
	if err == nil && s.report.Outcome == advice.OK {
		for _, old := range prunable {
			s.reportPruned("Would prune", old)
		}
	}
	s.out.Text(0, render.Plain, "Nothing was changed.")
	return err
}

func (s *saving) reportPruned(verb string, old backup.Backup) {
	result := s.backups()
	result.Pruned = append(result.Pruned, old)
	s.out.Textf(0, render.Plain, "%s %s.", verb, old.Path)
}
