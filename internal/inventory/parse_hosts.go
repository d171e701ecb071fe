package inventory

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file reads the fields that say how to act on machines.

func (p *parser) hooks(file, n *yaml.Node) Hooks {
	spec := decode[hooksSpec](p, n)
	hooks := Hooks{Dir: p.dir, Start: spec.Start, Stop: spec.Stop}
	if slices.Index(hooks.Start, "") == 0 || slices.Index(hooks.Stop, "") == 0 {
		p.check(file, "hooks", errors.New("a program's name is empty"))
	}
	if spec.KeepsData != nil {
		var err error
		if hooks.KeepsData, err = strconv.ParseBool(*spec.KeepsData); err != nil {
			p.check(n, "keepsData", fmt.Errorf("%q is neither true nor false", *spec.KeepsData))
		}
	}
	return hooks
}

// ssh takes the key alone, with no value, as the wish to use ssh.
func (p *parser) ssh(n *yaml.Node) *SSH {
	if n.IsZero() {
		return nil
	}
	spec := decode[sshSpec](p, n)
	if spec.User != "" {
		p.check(n, "user", CheckSSHWord(spec.User))
	}
	return &SSH{Dir: p.dir, User: spec.User, Args: spec.Args}
}

// checkDataDir checks the cluster that was read last.
func (p *parser) checkDataDir(n *yaml.Node, inv *File) {
	earlier, dir := inv.Clusters[:len(inv.Clusters)-1], inv.Clusters[len(inv.Clusters)-1].DataDir
	switch {
	case dir == "":
	case !path.IsAbs(dir) || dir == "/" || strings.ContainsAny(strings.ReplaceAll(dir, "{name}", ""), "{}"):
		p.check(n, "dataDir", fmt.Errorf("%q must be an absolute path on the machines, in which only {name} is replaced", dir))
	case len(inv.Hooks.Start) == 0:
		p.check(n, "dataDir", errors.New("it is only for machines that hooks.start runs. On others, quorate reads the directory from etcd's settings"))
	case slices.ContainsFunc(earlier, func(c Cluster) bool { return c.DataDir == dir }):
		p.check(n, "dataDir", fmt.Errorf("another cluster has %s too", dir))
	}
}
