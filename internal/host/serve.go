package host

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// AgentCommand is the hidden command that calls [Serve].
const AgentCommand = "host-agent"

const (
	// greeting is an agent's first line. A login script may print others before it.
	greeting = "quorate-agent: ready"
	// A client sends an empty line every heartbeat. An agent that hears nothing for
	// maxSilence gives up, since sshd can take hours to notice a cut connection.
	heartbeat  = 5 * time.Second
	maxSilence = 30 * time.Second
)

// Serve answers a client's calls on this machine, until in ends or falls silent. It
// then cancels the call under way, and waits for it.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	return serve(ctx, "", in, out, maxSilence)
}

func serve(ctx context.Context, root layout.Root, in io.Reader, out io.Writer, maxSilence time.Duration) error {
	if _, err := fmt.Fprintln(out, "\n"+greeting); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	type arrival struct {
		call
		file *io.PipeReader
	}
	arrivals := make(chan arrival)
	// Nothing can interrupt a read of standard input, so this may outlive the function.
	go func() {
		lines := bufio.NewReader(impatientReader{in, maxSilence, cancel})
		cancel(readCalls(lines, func(c call, file *io.PipeReader) {
			select {
			case arrivals <- arrival{c, file}:
			case <-ctx.Done():
				_ = file.Close() // cannot fail
			}
		}))
	}()
	for {
		select {
		case <-ctx.Done():
			if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		case a := <-arrivals:
			stop := context.AfterFunc(ctx, func() { a.file.CloseWithError(context.Cause(ctx)) })
			answer := a.serve(ctx, root, a.file)
			stop()
			_ = a.file.Close() // cannot fail
			if err := json.NewEncoder(out).Encode(answer); err != nil {
				return err
			}
		}
	}
}

// readCalls hands on each call, and then feeds it its file.
func readCalls(in *bufio.Reader, arrived func(call, *io.PipeReader)) error {
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return err
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var c call
		if err := json.Unmarshal(line, &c); err != nil {
			return fmt.Errorf("reading a request: %w", err)
		}
		r, w := io.Pipe()
		arrived(c, r)
		file := &io.LimitedReader{R: in, N: c.FileSize}
		// A call may end without reading all of its file. N tells of any other failure.
		_, _ = io.CopyBuffer(w, file, make([]byte, 1<<20))
		_, _ = io.Copy(io.Discard, file)
		if file.N > 0 {
			w.CloseWithError(io.ErrUnexpectedEOF)
			return io.ErrUnexpectedEOF
		}
		_ = w.Close() // cannot fail
	}
}

// An impatientReader gives up if one read takes too long.
type impatientReader struct {
	io.Reader
	limit  time.Duration
	giveUp context.CancelCauseFunc
}

func (r impatientReader) Read(p []byte) (int, error) {
	defer time.AfterFunc(r.limit, func() { r.giveUp(fmt.Errorf("no word from quorate for %s", r.limit)) }).Stop()
	return r.Reader.Read(p)
}
