package cli

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	etcdversion "go.etcd.io/etcd/api/v3/version"

	"github.com/quorate-etcd/quorate/internal/render"
)

// The linker sets these in a release. Otherwise they come from the build info.
var version, commit string

type buildInfo struct {
	Version    string `json:"version"`
	Commit     string `json:"commit"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
	EtcdClient string `json:"etcdClient"`
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version and the commit that it was built from",
		Example: "  quorate version\n  quorate version -o json",
		Args:    noArgs,
		RunE:    a.run(a.version),
	}
}

func (a *app) version(context.Context, []string) error {
	b := readBuildInfo()
	a.report.Result = b
	a.out.Verbatim(0, "quorate "+b.Version+"\ncommit "+b.Commit)
	a.out.Textf(0, render.Plain, "%s, %s, etcd client %s", b.Go, b.Platform, b.EtcdClient)
	return nil
}

func readBuildInfo() buildInfo {
	b := buildInfo{Version: version, Commit: commit, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, EtcdClient: etcdversion.Version}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = cmp.Or(b.Commit, setting.Value)
			}
		}
	}
	b.Commit = cmp.Or(b.Commit, "unknown (built without version control information)")
	return b
}
