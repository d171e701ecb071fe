package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// Child is a process that, on Linux, cannot outlive this one.
type Child struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Spawn starts a command as a Child.
func Spawn(cmd *exec.Cmd) (*Child, error) {
	dieWithParent(cmd)
	child := &Child{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// To the kernel the parent is the thread that forked, so keep it alive.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			child.err = cmd.Wait()
			close(child.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return child, nil
}

// SpawnLogged is Spawn with the command's output appended to a file.
func SpawnLogged(cmd *exec.Cmd, logFile string) (*Child, error) {
	if err := os.MkdirAll(filepath.Dir(logFile), 0o700); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	return Spawn(cmd)
}

// Signal signals the child, unless it has exited.
func (c *Child) Signal(signal os.Signal) { _ = c.cmd.Process.Signal(signal) }

// Kill kills the child and waits for it to exit.
func (c *Child) Kill() {
	c.Signal(syscall.SIGKILL)
	<-c.done
}

// Running reports whether the child has yet to exit.
func (c *Child) Running() bool { return alive(c) }

// Wait waits for the child to exit and returns what [exec.Cmd.Wait] did.
func (c *Child) Wait() error {
	<-c.done
	return c.err
}

func (c *Child) halt(graceful bool) {
	if !graceful {
		c.Signal(syscall.SIGKILL)
		return
	}
	c.Signal(syscall.SIGTERM)
	c.Signal(syscall.SIGCONT)
}

func (c *Child) setFrozen(frozen bool) error {
	if !frozen {
		return c.cmd.Process.Signal(syscall.SIGCONT)
	}
	if err := c.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	awaitStop(c.cmd.Process.Pid)
	return nil
}

func (c *Child) exited() <-chan struct{} { return c.done }
