package sandboxtest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
)

// Environ is the environment of a program under test, with more. It has a home of
// its own, and lacks the variables that could point at a developer's own clusters or buckets.
func Environ(t testing.TB, more ...string) []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "ETCD") || strings.HasPrefix(pair, "KUBE") || strings.HasPrefix(pair, "AWS_")
	})
	return slices.Concat(env, []string{"HOME=" + t.TempDir()}, more)
}

// Command prepares a run of quorate in [Environ].
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Quorate(t), args...)
	cmd.Env = Environ(t)
	return cmd
}

// Run runs quorate to its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Spawn(t, Command(t, args...)).Wait()
}

// Program is a running command whose output is being kept.
type Program struct {
	*sandbox.Child

	t              testing.TB
	cmd            *exec.Cmd
	started        time.Time
	stdout, stderr lockedBuffer
}

// Spawn starts any command, and kills it at the end of the test.
func Spawn(t testing.TB, cmd *exec.Cmd) *Program {
	t.Helper()
	p := &Program{t: t, cmd: cmd, started: time.Now()}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	cmd.WaitDelay = time.Second // A hook may outlive a killed run, and hold its pipes.
	var err error
	p.Child, err = sandbox.Spawn(cmd)
	Check(t, err)
	t.Cleanup(p.Kill)
	return p
}

// Output returns standard output and then standard error, so far.
func (p *Program) Output() string { return p.stdout.String() + p.stderr.String() }

// WaitForStdout waits until the program has printed a phrase on standard output.
func (p *Program) WaitForStdout(phrase string) {
	p.t.Helper()
	p.waitFor("stdout", &p.stdout, phrase)
}

// WaitForStderr waits until the program has printed a phrase on standard error.
func (p *Program) WaitForStderr(phrase string) {
	p.t.Helper()
	p.waitFor("stderr", &p.stderr, phrase)
}

func (p *Program) waitFor(stream string, text *lockedBuffer, phrase string) {
	p.t.Helper()
	Eventually(p.t, fmt.Sprintf("%q on %s", phrase, stream), func() error {
		running := p.Running()
		if strings.Contains(text.String(), phrase) {
			return nil
		}
		if !running {
			p.t.Fatalf("want %q on %s from %v", phrase, stream, p.Wait())
		}
		return errors.New("so far there is:\n" + p.Output())
	})
}

// Wait waits for the program to exit. One that takes twice [Patience] is killed
// and fails the test.
func (p *Program) Wait() Result {
	p.t.Helper()
	watchdog := time.AfterFunc(2*Patience, p.Kill)
	_ = p.Child.Wait() // The exit code says it all.
	result := Result{
		Args: p.cmd.Args, Code: p.cmd.ProcessState.ExitCode(),
		Stdout: p.stdout.String(), Stderr: p.stderr.String(), Elapsed: time.Since(p.started),
	}
	if !watchdog.Stop() {
		p.t.Fatalf("gave up on %v", result)
	}
	return result
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
