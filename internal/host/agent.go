package host

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// An agent is the quorate that serves calls on one machine, as its client sees it. One
// process serves a whole run, and is started again if it has ended between two calls.
type agent struct {
	launch launcher

	// mu is held for the whole of a call.
	mu   sync.Mutex
	conn *connection
}

// A launcher returns a connection whose agent has sent its greeting.
type launcher func(context.Context) (*connection, error)

func (a *agent) exchange(ctx context.Context, c call, file io.Reader) (answer reply, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conn != nil && a.conn.ended() {
		a.drop()
	}
	if a.conn == nil {
		if a.conn, err = a.launch(ctx); err != nil {
			return answer, err
		}
		go a.conn.beat()
	}
	if answer, err = a.conn.exchange(ctx, c, file); err != nil {
		a.drop()
	}
	return answer, err
}

func (a *agent) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.drop()
}

func (a *agent) drop() {
	if a.conn != nil {
		a.conn.close()
		a.conn = nil
	}
}

// A connection is the process, ssh or sudo, behind which an agent runs.
type connection struct {
	cmd *exec.Cmd
	// writing keeps a heartbeat out of the middle of a call.
	writing sync.Mutex
	in, out *os.File
	lines   *bufio.Reader
	// complaints and exit may be read once done is closed.
	complaints bytes.Buffer
	exit       error
	done       chan struct{}
}

// grace is how long a process gets to end by itself.
const grace = 3 * time.Second

func connect(cmd *exec.Cmd) (c *connection, err error) {
	c = &connection{cmd: cmd, done: make(chan struct{})}
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	defer stdout.Close()
	c.in, c.out, c.lines = in, out, bufio.NewReader(out)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &c.complaints
	// A ControlPersist master keeps standard error open.
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, in.Close(), out.Close())
	}
	go func() {
		c.exit = cmd.Wait()
		close(c.done)
		// What it has written can still be read, but nothing waits for a child of its.
		_, _ = in.SetDeadline(time.Now()), out.SetDeadline(time.Now().Add(grace))
	}()
	return c, nil
}

func (c *connection) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// close ends the agent by ending its input. It may be repeated.
func (c *connection) close() {
	_ = c.in.Close() // fails only if it is closed already
	select {
	case <-c.done:
	case <-time.After(grace):
		// An ordinary user cannot kill sudo. Its agent ends once the call under way has.
		if c.cmd.Process.Signal(syscall.SIGKILL) == nil {
			<-c.done
		}
	}
	_ = c.out.Close() // as above
}

func (c *connection) beat() {
	for {
		select {
		case <-c.done:
			return
		case <-time.After(heartbeat):
			_ = c.write(strings.NewReader("\n")) // the next call finds out
		}
	}
}

func (c *connection) write(parts ...io.Reader) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	for _, part := range parts {
		if _, err := io.Copy(c.in, part); err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) exchange(ctx context.Context, call call, file io.Reader) (answer reply, err error) {
	defer context.AfterFunc(ctx, c.close)()
	line, err := json.Marshal(call)
	if err != nil {
		return answer, err
	}
	err = c.write(bytes.NewReader(append(line, '\n')), &exactReader{file, call.FileSize})
	if err == nil {
		line, err = c.lines.ReadBytes('\n')
	}
	if err == nil {
		err = json.Unmarshal(line, &answer)
	}
	if err != nil {
		return answer, fmt.Errorf("the connection ended during %q: %w", call.Request, c.why(ctx, err))
	}
	return answer, nil
}

// expect skips to the first line that has one of the prefixes.
func (c *connection) expect(prefixes ...string) (string, error) {
	for {
		line, err := c.lines.ReadString('\n')
		if err != nil {
			return "", err
		}
		for _, prefix := range prefixes {
			if strings.HasPrefix(line, prefix) {
				return strings.TrimSpace(line), nil
			}
		}
	}
}

// why closes the connection, and returns the best account of its failure.
func (c *connection) why(ctx context.Context, err error) error {
	c.close()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !c.ended() || errors.Is(err, errShortFile):
		return err
	}
	if words := lastWords(c.complaints.String()); words != "" {
		return errors.New(words)
	}
	if c.exit != nil {
		return c.exit
	}
	return err
}

// lastWords is the end of a program's output, on one line.
func lastWords(output string) string {
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.TrimRight(strings.Join(strings.Fields(strings.Join(lines[max(0, len(lines)-4):], " ")), " "), ".")
}

var errShortFile = errors.New("the file to send is shorter than it was")

// An exactReader fails if it ends early, since the agent would take what follows for the rest.
type exactReader struct {
	file io.Reader
	left int64
}

func (r *exactReader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	if r.left -= int64(n); errors.Is(err, io.EOF) && r.left > 0 {
		err = errShortFile
	}
	return n, err
}
