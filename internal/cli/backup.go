package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/backup"
	"github.com/quorate-etcd/quorate/internal/backup/store"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/render"
	"github.com/quorate-etcd/quorate/internal/seq"
)

func (a *app) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Save, list and verify backups in a directory or an S3 bucket",
		Example: `  quorate backup save /var/backups/etcd --keep 30
  quorate backup list s3://backups/prod --max-age 7h
  quorate backup verify s3://backups/prod --identity key.txt`,
		// Without these a mistyped job would print help and exit 0, night after night.
		Args:               cobra.ArbitraryArgs,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(_ *cobra.Command, args []string) error {
			if slices.Contains(args, "restore") {
				return fmt.Errorf("to restore a backup, run: %s recover --snapshot STORE --out DIR", a.program())
			}
			return fmt.Errorf("backup needs save, list or verify, as in: %s backup save /var/backups/etcd", a.program())
		},
	}
	cmd.AddCommand(a.backupSaveCommand(), a.backupListCommand(), a.backupVerifyCommand())
	return cmd
}

// oneStore accepts one path or s3:// URL.
func oneStore(cmd *cobra.Command, args []string) error {
	if err := someArgs("a store: a directory, or s3://BUCKET/PREFIX")(cmd, args); err != nil {
		return err
	}
	if len(args) > 1 {
		return fmt.Errorf("%s takes one store, and was given %d arguments", cmd.Name(), len(args))
	}
	return checkStore(args[0], mountIt)
}

// listedBackup is a backup in the result of list.
type listedBackup struct {
	backup.Backup
	AgeSeconds int64 `json:"ageSeconds"`
}

func (a *app) backupListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list STORE",
		Short: "List the backups, with age, revision and size",
		Long: `List the backups in a directory or under s3://BUCKET/PREFIX. It reads their records
and compares their sizes. It needs no key, and contacts no member.

With --max-age it exits 2 if a cluster has no backup that is so recent, or if the
store is empty.`,
		Example: `  quorate backup list /var/backups/etcd
  quorate backup list s3://backups/prod --max-age 7h --cluster main`,
		Args: oneStore,
	}
	var maxAge time.Duration
	s3 := s3Flags(cmd)
	cluster := cmd.Flags().String("cluster", "", backupsOfUsage)
	spanFlag(cmd.Flags(), &maxAge, "max-age", 0, "exit 2 if a cluster's newest backup is older than this")
	cmd.Flag("max-age").DefValue = ""
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		if err := rejectEmpty(cmd, storeFlagNames...); err != nil {
			return err
		}
		s, err := store.Open(ctx, args[0], *s3)
		if err != nil {
			return err
		}
		listing, err := backup.List(ctx, s)
		if err != nil {
			return a.cutShort(ctx, err)
		}
		a.showBackups(listing.Only(*cluster), *cluster, maxAge)
		return nil
	})
	return cmd
}

func (a *app) showBackups(listing backup.Listing, cluster string, maxAge time.Duration) {
	now, listed := time.Now(), []listedBackup{}
	for _, r := range listing.Backups {
		listed = append(listed, listedBackup{listing.Backup(r), int64(now.Sub(r.Time).Seconds())})
	}
	a.report.Result = struct {
		Backups []listedBackup `json:"backups"`
	}{listed}
	if len(listed) == 0 {
		a.out.Textf(0, render.Plain, "No backups in %s.", listing.Store.Locate(""))
	}
	a.out.Backups(listing.Catalog, now)

	if maxAge > 0 {
		if a.report.Findings = listing.Stale(cluster, now, maxAge); len(a.report.Findings) > 0 {
			a.report.Outcome = advice.Attention
		}
	}
	if a.report.Findings = append(a.report.Findings, listing.Findings()...); len(a.report.Findings) > 0 {
		a.out.Blank()
		a.out.Findings(a.report.Findings)
	}
}

// verification is the result of verify.
type verification struct {
	Backups []verifiedBackup `json:"backups"`
}

type verifiedBackup struct {
	Path     string `json:"path"`
	Verified bool   `json:"verified"`
	Revision int64  `json:"revision,omitempty"`
	Problem  string `json:"problem,omitempty"`
}

func (a *app) backupVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify (STORE | BACKUP)",
		Short: "Prove that backups can be restored",
		Long: `Fetch each backup of a store, or the one that you name. Compare its digest, decrypt
it, check etcd's own checksum, open its database and read every page. A backup that
is encrypted or in S3 is copied under $TMPDIR for this, one at a time.

Exits 1 unless every one is proved. An encrypted backup needs --identity for that.`,
		Example: `  quorate backup verify /var/backups/etcd
  quorate backup verify s3://backups/prod --latest --identity key.txt`,
		Args: oneStore,
	}
	from := a.snapshotReader(cmd)
	latest := cmd.Flags().Bool("latest", false, "verify only the last backup of each history")
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		if err := from.readFlags(); err != nil {
			return err
		}
		return a.cutShort(ctx, from.verify(ctx, args[0], *latest))
	})
	return cmd
}

func (r *snapshotReader) verify(ctx context.Context, location string, latest bool) error {
	file, listing, err := r.find(ctx, location, r.cluster)
	if err != nil {
		return err
	}
	result := &verification{Backups: []verifiedBackup{}}
	r.report.Result = result
	failed := func(path string, err error) {
		result.Backups = append(result.Backups, verifiedBackup{Path: path, Problem: err.Error()})
		r.fail(err)
	}
	var files []backup.File
	switch {
	case file != nil:
		files = append(files, *file)
	case latest:
		files = seq.Map(listing.Latest(), listing.File)
	default:
		files = seq.Map(listing.Backups, listing.File)
	}
	for _, flaw := range listing.Flawed {
		if !latest || !listing.Supersedes(flaw) {
			failed(listing.Store.Locate(flaw.File), errors.New(listing.Describe(flaw)))
		}
	}
	for _, f := range files {
		snapshot, err := f.Verify(ctx, r.identities, datadir.SnapshotOptions{})
		if ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		} else if err != nil {
			failed(f.Path(), err)
			continue
		}
		result.Backups = append(result.Backups, verifiedBackup{Path: f.Path(), Verified: true, Revision: snapshot.Revision})
		r.out.Textf(0, render.Good, "Verified %s: revision %d, %s.", f.Path(), snapshot.Revision, humanize.Bytes(uint64(snapshot.Size)))
	}
	if all := len(result.Backups); all > 1 {
		r.out.Textf(0, render.Strong, "%d of %d backups are verified.", seq.Count(result.Backups, func(b verifiedBackup) bool { return b.Verified }), all)
	}
	return nil
}

// cutShort gives an error the outcome and the cause of a run that ctx has ended.
func (a *app) cutShort(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	a.report.Outcome = advice.Waiting
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		err = fmt.Errorf("%w: %w", cause, err)
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("%w. Pass a longer --timeout", err)
	}
	return err
}
