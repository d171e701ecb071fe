package etcdadmin

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// A memberConn is the way to one client URL. It keeps its connection between rounds,
// and is a grpc.ClientConnInterface that adds the user's token to each call.
type memberConn struct {
	cluster *Cluster
	url     string
	cache   probeCache[membership.Answer]

	mu       sync.Mutex
	conn     *grpc.ClientConn
	trace    *trace
	token    string
	loggedIn bool
	closed   bool
	// progress is that of the probe under way.
	progress atomic.Pointer[func()]
}

// connection returns the gRPC connection, and what has been seen of it.
func (l *memberConn) connection() (*grpc.ClientConn, *trace, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		return l.conn, l.trace, nil
	}
	if l.closed {
		return nil, nil, fmt.Errorf("%s is no longer a member's URL", l.url)
	}
	to, err := l.cluster.destination(l.url)
	if err != nil {
		return nil, nil, err
	}
	t := &trace{to: to, progress: func() {
		if progress := l.progress.Load(); progress != nil {
			(*progress)()
		}
	}}
	creds, authority := insecure.NewCredentials(), to.host
	if to.secure {
		creds = tracedTLS{credentials.NewTLS(l.cluster.cfg.TLS), t}
		if tls := l.cluster.cfg.TLS; tls != nil && tls.ServerName != "" {
			authority = tls.ServerName // gRPC refuses the two if they differ
		}
	}
	l.conn, err = grpc.NewClient("passthrough:///"+url.PathEscape(to.host),
		grpc.WithAuthority(authority),
		grpc.WithTransportCredentials(creds),
		grpc.WithDisableRetry(),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return t.dial(ctx, to.dial, to.host)
		}))
	if err != nil {
		return nil, nil, fmt.Errorf("connecting to %s: %w", l.url, err)
	}
	l.trace = t
	return l.conn, t, nil
}

// reset drops the connection. gRPC would back off after a failure, and report
// the old failure meanwhile; the next probe must be a fresh attempt.
func (l *memberConn) reset() {
	l.mu.Lock()
	conn := l.conn
	l.conn = nil
	l.mu.Unlock()
	if conn != nil {
		_ = conn.Close() // fails only if closed already
	}
}

// close drops the connection for good. A probe in the background, or the lock's
// route, may still hold this one, and must not connect it again.
func (l *memberConn) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.cache.end()
	l.reset()
}

// Invoke implements grpc.ClientConnInterface. A call that etcd rejects for a
// stale token did nothing, so it is made once more with a fresh one.
func (l *memberConn) Invoke(ctx context.Context, method string, args, reply any, opts ...grpc.CallOption) error {
	conn, _, err := l.connection()
	if err != nil {
		return err
	}
	err = conn.Invoke(l.withToken(ctx), method, args, reply, opts...)
	if l.cluster.cfg.User != "" && is(err, rpctypes.ErrInvalidAuthToken, rpctypes.ErrAuthOldRevision, rpctypes.ErrUserEmpty) && l.logIn(ctx) == nil {
		err = conn.Invoke(l.withToken(ctx), method, args, reply, opts...)
	}
	return err
}

// NewStream implements grpc.ClientConnInterface.
func (l *memberConn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	conn, _, err := l.connection()
	if err != nil {
		return nil, err
	}
	return conn.NewStream(l.withToken(ctx), desc, method, opts...)
}

func (l *memberConn) withToken(ctx context.Context) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, l.token)
}
