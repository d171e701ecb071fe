// Package recovery holds the workflows for a cluster that has lost quorum, or may:
// saving snapshots, and creating a new cluster from a member's data or a snapshot.
//
// It joins what [datadir] does offline with what can be seen of the running
// members. It prints nothing and asks nothing.
package recovery

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/platform"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// Options say what to recover from, and what to create.
type Options struct {
	datadir.Options
	// Exactly one of DataDir and Snapshot is set.
	DataDir, WALDir, Snapshot string
	// SkipHashCheck accepts a snapshot that has no checksum.
	SkipHashCheck bool
	// Offline skips the check that quorum is lost.
	Offline bool
}

// Env is what a recovery needs from its caller.
type Env struct {
	// Guide describes the host's platform.
	Guide platform.Guide
	// HasInventory is set if ControlPlane reads files that the operator named.
	HasInventory bool
	// ControlPlane reads the inventory, or else the host's own files.
	ControlPlane func(context.Context) (*controlplane.ControlPlane, error)
	// Direct is the connection to use when there is no control plane.
	Direct       func(context.Context) (etcdadmin.Config, error)
	ProbeTimeout time.Duration
	// Invocation is how a later quorate command reaches these client URLs.
	Invocation func(clientURLs []string) shell.Invocation
	// OpenSnapshot opens what [Options.Snapshot] names, which may be in a store.
	OpenSnapshot func(ctx context.Context, location string, opts datadir.SnapshotOptions) (*datadir.Source, error)
	// Warn is given sentences about what was assumed or skipped.
	Warn func(text string)
}

// A Recovery creates one new cluster from one source. Call Plan, then Check, then
// run the plan.
type Recovery struct {
	opts   Options
	env    Env
	source *datadir.Source
	// config is kept, since finding it may read standard input or ask for a password.
	config *etcdadmin.Config
}

// Open opens the source for reading. The caller must close the result.
func Open(ctx context.Context, opts Options, env Env) (r *Recovery, err error) {
	r = &Recovery{opts: opts, env: env}
	if opts.Snapshot != "" {
		r.source, err = env.OpenSnapshot(ctx, opts.Snapshot, datadir.SnapshotOptions{Bare: opts.SkipHashCheck, Scratch: filepath.Dir(filepath.Clean(opts.Out))})
	} else {
		r.source, err = datadir.OpenDirectory(ctx, opts.DataDir, opts.WALDir)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Close releases the source.
func (r *Recovery) Close() { r.source.Close() }

// Source describes the data that is recovered.
func (r *Recovery) Source() datadir.State { return r.source.State }

// Plan chooses the new member's address, and makes the checks that need no network.
func (r *Recovery) Plan(ctx context.Context) (*datadir.Plan, error) {
	if !r.env.Guide.Native() {
		if err := r.chooseAddress(ctx); err != nil {
			return nil, err
		}
	}
	return r.source.Plan(ctx, r.opts.Options)
}

// Check returns a refusal if the old cluster may have quorum, and otherwise what
// the operator should know before running the plan. Its answer gets old: call it
// again after any wait.
func (r *Recovery) Check(ctx context.Context, plan *datadir.Plan) ([]advice.Finding, error) {
	warnings, err := r.checkQuorumLost(ctx)
	if err != nil {
		return nil, err
	}
	warnings = append(warnings, plan.Warnings...)
	if guide := r.env.Guide; guide.Native() {
		warnings = append(warnings, advice.Finding{
			Code: advice.CodeNativeProcedure, Severity: advice.Warning,
			Message: fmt.Sprintf("%s manages etcd's directory itself, and will not run this output", guide.Name),
			Remedy:  advice.Remedy{Text: "Keep the output as a backup. The platform's own steps are shown at the end"},
		})
	}
	return warnings, nil
}

// NextSteps says how to start the cluster that plan has created.
func (r *Recovery) NextSteps(plan *datadir.Plan, getenv func(string) string) []advice.Remedy {
	made := layout.Recovered{
		Out: plan.Out, Name: plan.Name, PeerURLs: plan.PeerURLs, ClientURLs: newClientURLs(r.source.Members, plan.PeerURLs),
		SourceDir: r.opts.DataDir, WALDir: r.opts.WALDir,
	}
	made.Invocation = r.env.Invocation(r.env.Guide.ClientURLs(made))
	return r.env.Guide.Steps(made, getenv)
}
