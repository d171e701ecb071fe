package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// The table of what is done on a machine. Both ends are the same build, so the
// messages need no version.
var (
	describeRequest = newRequest("describe", func(ctx context.Context, e *instance, _ nothing) (membership.Host, error) {
		return e.describe(ctx)
	})
	stopRequest = newRequest("stop", func(ctx context.Context, e *instance, _ nothing) (nothing, error) {
		return nothing{}, e.stop(ctx)
	})
	awaitStopRequest = newRequest("await-stop", func(ctx context.Context, e *instance, _ nothing) (nothing, error) {
		return nothing{}, e.awaitStop(ctx)
	})
	startRequest = newRequest("start", func(ctx context.Context, e *instance, settings *membership.Settings) (nothing, error) {
		return nothing{}, e.start(ctx, settings)
	})
	moveAsideRequest = newRequest("move-aside", func(ctx context.Context, e *instance, seen membership.Host) (string, error) {
		return e.moveAside(ctx, seen)
	})
)

// carriedErrors are those that [errors.Is] still knows after the way back.
var carriedErrors = []error{ErrNoEtcd, errWrongMachine, datadir.ErrRunning, datadir.ErrNoData}

type nothing struct{}

// A request is something that a client can ask of a machine. In and Out travel as JSON.
type request[In, Out any] struct{ name string }

var handlers = map[string]func(context.Context, *instance, json.RawMessage, io.Reader) (any, error){}

// newRequest adds a request to the table. serve runs on the machine, under its lock.
// Its context ends if the connection does.
func newRequest[In, Out any](name string, serve func(context.Context, *instance, In) (Out, error)) request[In, Out] {
	return newUpload(name, func(ctx context.Context, e *instance, in In, _ io.Reader) (Out, error) { return serve(ctx, e, in) })
}

// newUpload is [newRequest] for one that brings a file. Reading that fails if it is cut short.
func newUpload[In, Out any](name string, serve func(context.Context, *instance, In, io.Reader) (Out, error)) request[In, Out] {
	handlers[name] = func(ctx context.Context, e *instance, arguments json.RawMessage, file io.Reader) (any, error) {
		var in In
		if err := json.Unmarshal(arguments, &in); err != nil {
			return nil, err
		}
		return serve(ctx, e, in, file)
	}
	return request[In, Out]{name}
}

// A call is a request as it travels: one line of JSON, and then FileSize bytes.
type call struct {
	Request   string
	Target    target
	Arguments json.RawMessage
	FileSize  int64
}

// A reply is one line of JSON.
type reply struct {
	Result json.RawMessage `json:",omitempty"`
	Error  *failure        `json:",omitempty"`
}

// A failure is an error from a machine. Kind is the text of one of carriedErrors.
type failure struct{ Message, Kind string }

func (f *failure) Error() string        { return f.Message }
func (f *failure) Is(target error) bool { return f.Kind == target.Error() }

// Replied reports whether err comes from the right machine, and is about its etcd.
func Replied(err error) bool {
	return errors.As(err, new(*failure)) && !errors.Is(err, ErrNoEtcd) && !errors.Is(err, errWrongMachine)
}

func (r request[In, Out]) send(ctx context.Context, c *client, in In) (Out, error) {
	return r.upload(ctx, c, in, nil, 0)
}

// upload sends the request with size bytes of file.
func (r request[In, Out]) upload(ctx context.Context, c *client, in In, file io.Reader, size int64) (out Out, err error) {
	arguments, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	answer, err := c.deliver(ctx, call{r.name, c.target, arguments, size}, io.LimitReader(file, size))
	switch {
	case err != nil:
		return out, err
	case answer.Error != nil:
		return out, answer.Error
	}
	return out, json.Unmarshal(answer.Result, &out)
}

// deliver takes a call to its machine, by the shortest way.
func (c *client) deliver(ctx context.Context, call call, file io.Reader) (reply, error) {
	if c.hooked() && c.target.DataDir == "" {
		return reply{}, errNoDataDir
	}
	destination, err := c.fleet.destination(ctx, c.machine)
	switch {
	case err != nil:
		return reply{}, err
	case destination != "":
		call.Target.Remote = true
		return c.fleet.agent(destination, overSSH(*c.fleet.ssh, destination)).exchange(ctx, call, file)
	case os.Geteuid() != 0 && !c.hooked():
		return c.fleet.agent("", throughSudo).exchange(ctx, call, file)
	}
	return call.serve(ctx, "", file), nil
}

// serve carries out a call on the machine whose files are at root.
func (c call) serve(ctx context.Context, root layout.Root, file io.Reader) reply {
	result, err := c.run(ctx, root, file)
	var data []byte
	if err == nil {
		data, err = json.Marshal(result)
	}
	if err == nil {
		return reply{Result: data}
	}
	f := &failure{Message: err.Error()}
	for _, kind := range carriedErrors {
		if errors.Is(err, kind) {
			f.Kind = kind.Error()
		}
	}
	return reply{Error: f}
}

func (c call) run(ctx context.Context, root layout.Root, file io.Reader) (any, error) {
	handle, known := handlers[c.Request]
	if !known {
		return nil, fmt.Errorf("unknown request %q", c.Request)
	}
	unlock, err := lock(ctx, root, c.Target)
	if err != nil {
		return nil, err
	}
	defer unlock()
	e, err := locate(ctx, root, c.Target)
	if err != nil {
		return nil, err
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return handle(ctx, e, c.Arguments, file)
}
