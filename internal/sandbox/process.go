package sandbox

import (
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Process runs each member as a child process.
type Process struct {
	// Path is the etcd binary.
	Path string
	// Env is added to this process's environment, less its ETCD_ variables.
	Env []string
	// Prepare may change each command before it starts.
	Prepare func(*Member, *exec.Cmd)
}

func (p Process) launch(m *Member) (instance, error) {
	cmd := exec.Command(p.Path, m.args()...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "ETCD_") })
	cmd.Env = append(cmd.Env, p.Env...)
	if p.Prepare != nil {
		p.Prepare(m, cmd)
	}
	return SpawnLogged(cmd, m.LogFile)
}
