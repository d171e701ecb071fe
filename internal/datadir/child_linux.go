package datadir

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a killed recovery from leaving an etcd behind.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
