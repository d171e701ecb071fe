package cli

import (
	"bufio"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/backup"
	"github.com/quorate-etcd/quorate/internal/backup/catalog"
	"github.com/quorate-etcd/quorate/internal/backup/store"
	"github.com/quorate-etcd/quorate/internal/render"
)

const backupsOfUsage = "take only the backups of the etcd cluster with this `NAME`"

// storeFlagNames are the flags about stores that must not be empty.
var storeFlagNames = []string{"backup-to", "cluster", "encrypt-to", "identity", "s3-endpoint", "s3-cacert"}

// s3Flags gives a command the flags that reach a bucket.
func s3Flags(cmd *cobra.Command) *store.S3Options {
	opts, f := &store.S3Options{}, cmd.Flags()
	f.StringVar(&opts.Endpoint, "s3-endpoint", "", "`URL` of an S3 server other than AWS [$AWS_ENDPOINT_URL]")
	f.StringVar(&opts.CACert, "s3-cacert", "", "`FILE` with the CA that signed the S3 server's certificate [$AWS_CA_BUNDLE]")
	f.BoolVar(&opts.InstanceCredentials, "s3-instance-credentials", false, "for S3, use the role of this machine or Pod in place of keys")
	return opts
}

// A snapshotReader finds the snapshot that a command is given: a file, one backup, or
// the newest in a store.
type snapshotReader struct {
	*app
	cmd           *cobra.Command
	s3            *store.S3Options
	cluster       string
	identityFiles []string
	// identities is set by readFlags.
	identities backup.Identities
}

// snapshotReader gives a command the flags for that.
func (a *app) snapshotReader(cmd *cobra.Command) *snapshotReader {
	r := &snapshotReader{app: a, cmd: cmd, s3: s3Flags(cmd)}
	cmd.Flags().StringArrayVar(&r.identityFiles, "identity", nil, "`FILE` with the age private key of an encrypted backup; may be repeated")
	cmd.Flags().StringVar(&r.cluster, "cluster", "", backupsOfUsage)
	return r
}

func (r *snapshotReader) readFlags() (err error) {
	if err = rejectEmpty(r.cmd, storeFlagNames...); err == nil {
		r.identities, err = r.readIdentities(r.identityFiles)
	}
	return err
}

func (a *app) readIdentities(paths []string) (backup.Identities, error) {
	identities, err := backup.ReadIdentities(paths, a.stdin(paths...))
	if err != nil {
		return nil, fmt.Errorf("--identity: %w", err)
	}
	return identities, nil
}

// find returns the file that location names, or else the store's backups of the
// cluster, or of all for no name. There is at least one.
func (r *snapshotReader) find(ctx context.Context, location, cluster string) (*backup.File, backup.Listing, error) {
	if err := checkStore(location, downloadFirst); err != nil {
		return nil, backup.Listing{}, err
	}
	return backup.Find(ctx, location, cluster, *r.s3)
}

// choose returns the file that location names, or the newest backup in that store.
// Between histories it asks, if it may.
func (r *snapshotReader) choose(ctx context.Context, location, cluster string, mayAsk bool) (backup.File, error) {
	file, listing, err := r.find(ctx, location, cluster)
	if err != nil {
		return backup.File{}, err
	}
	if file == nil {
		return r.newest(ctx, listing, mayAsk)
	}
	return *file, nil
}

func (r *snapshotReader) newest(ctx context.Context, listing backup.Listing, mayAsk bool) (backup.File, error) {
	candidates, err := listing.Candidates()
	if err != nil {
		return backup.File{}, err
	}
	if len(candidates) == 1 {
		return listing.File(candidates[0]), nil
	}
	in, ok := r.terminal()
	if !ok || !mayAsk {
		return backup.File{}, listing.Ambiguous(candidates)
	}
	r.log.Textf(0, render.Strong, "%s has backups of %d histories. These are the last of each:", listing.Store.Locate(""), len(candidates))
	r.log.BackupChoices(candidates, time.Now())
	chosen, err := r.askWhich(ctx, bufio.NewReader(in), candidates)
	return listing.File(chosen), err
}

// askWhich has no default: the latest history may be that of an emptied cluster.
func (r *snapshotReader) askWhich(ctx context.Context, lines *bufio.Reader, candidates []catalog.Record) (catalog.Record, error) {
	for {
		answer, err := r.prompt(ctx, fmt.Sprintf("Which one has your data? [1-%d] ", len(candidates)), func() (string, error) { return lines.ReadString('\n') })
		if ctx.Err() != nil {
			r.report.Outcome = advice.Waiting
			return catalog.Record{}, context.Cause(ctx)
		}
		if answer = strings.TrimSpace(answer); err != nil || answer == "" {
			return catalog.Record{}, errDeclined
		}
		if n, err := strconv.Atoi(answer); err == nil && n >= 1 && n <= len(candidates) {
			return candidates[n-1], nil
		}
		r.log.Text(0, render.Plain, "Please answer with a number from the table, or press Enter to stop.")
	}
}

// introduce says what a file's record knows, which the snapshot itself does not.
func (r *snapshotReader) introduce(file backup.File) {
	if file.Record != nil {
		r.note(render.Plain, render.BackupOrigin(file.Path(), *file.Record, time.Now()))
	}
}
