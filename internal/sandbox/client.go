package sandbox

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

const (
	attemptTimeout = 2 * time.Second
	retryInterval  = 20 * time.Millisecond
)

// Dial returns a quiet client of one member, which need not be running yet.
func Dial(endpoint string, config *tls.Config, opts ...grpc.DialOption) (*clientv3.Client, error) {
	// gRPC's own backoff would leave a restarted member idle for seconds.
	eager := grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: retryInterval, Multiplier: 1.3, MaxDelay: 250 * time.Millisecond},
		MinConnectTimeout: 20 * time.Second,
	})
	return clientv3.New(clientv3.Config{
		Endpoints:   []string{endpoint},
		TLS:         config,
		Logger:      zap.NewNop(),
		DialOptions: append([]grpc.DialOption{eager}, opts...),
	})
}

func (c *Cluster) dial(m *Member) (*clientv3.Client, error) {
	var config *tls.Config
	if strings.HasPrefix(m.ClientURL, "https:") && c.plane.adminTLS != nil {
		config = c.plane.adminTLS.Clone()
		// Tests give members expired and misnamed certificates on purpose, and
		// the sandbox must still reach the processes that it started.
		config.InsecureSkipVerify = true
	}
	return Dial(m.ClientURL, config, grpc.WithPerRPCCredentials(rootToken{c}))
}

// Client returns the client of a member that has just served a linearizable
// read, waiting for one if need be. The sandbox closes it.
func (c *Cluster) Client(ctx context.Context) (*clientv3.Client, error) {
	return ask(ctx, c, func(ctx context.Context, m *Member) (*clientv3.Client, error) {
		return m.client, m.read(ctx)
	})
}

// status avoids the client's own Status, which dials a connection each time.
func (m *Member) status(ctx context.Context) (*pb.StatusResponse, error) {
	return pb.NewMaintenanceClient(m.client.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
}

// ask puts a question to all awake members at once, again and again until one
// of them answers or ctx ends.
func ask[T any](ctx context.Context, c *Cluster, question func(context.Context, *Member) (T, error)) (answer T, err error) {
	type reply struct {
		value T
		err   error
	}
	err = retry(ctx, func(ctx context.Context) error {
		seats := c.Seats()
		replies, asked := make(chan reply, len(seats)), 0
		for _, m := range seats {
			if m.awake() {
				asked++
				go func() {
					value, err := question(ctx, m)
					replies <- reply{value, err}
				}()
			}
		}
		err := errors.New("no member is running")
		for range asked {
			r := <-replies
			if err = r.err; err == nil {
				answer = r.value
				break
			}
		}
		return err
	})
	if err != nil {
		err = fmt.Errorf("cluster %s: %w", c.Name, err)
	}
	return answer, err
}

// retry repeats a short attempt until it succeeds, it finds its member stopped,
// or ctx ends.
func retry(ctx context.Context, attempt func(context.Context) error) error {
	for {
		attemptCtx, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := attempt(attemptCtx)
		cancel()
		if err == nil || errors.Is(err, errNotRunning) {
			return err
		}
		if !sleep(ctx, retryInterval) {
			if errors.Is(err, ctx.Err()) {
				return err
			}
			return fmt.Errorf("%w (%w)", err, ctx.Err())
		}
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
