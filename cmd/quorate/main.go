// Command quorate keeps a Kubernetes control plane's etcd membership in step with
// its machines, and never loses quorum doing it.
package main

import (
	"os"

	"github.com/quorate-etcd/quorate/internal/cli"
)

func main() {
	os.Exit(cli.Main(cli.UntilInterrupted(), cli.OSEnv(), os.Args[1:]))
}
