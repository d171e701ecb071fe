package etcdadmin

import (
	"context"
	"sync"

	"google.golang.org/grpc"
)

// route is a grpc.ClientConnInterface that can be moved from member to member
// under a lease, which must outlast the removal of any one of them.
type route struct {
	mu     sync.Mutex
	member *memberConn
	ctx    context.Context //nolint:containedctx // ends when the route moves
	cancel context.CancelFunc
}

func (r *route) set(life context.Context, l *memberConn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.member == l {
		return
	}
	if r.cancel != nil {
		r.cancel()
	}
	r.member = l
	r.ctx, r.cancel = context.WithCancel(life)
}

func (r *route) current() (*memberConn, context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.member, r.ctx
}

// Invoke implements grpc.ClientConnInterface.
func (r *route) Invoke(ctx context.Context, method string, args, reply any, opts ...grpc.CallOption) error {
	l, _ := r.current()
	return l.Invoke(ctx, method, args, reply, opts...)
}

// NewStream implements grpc.ClientConnInterface. The stream breaks when the route
// moves, and the lease client then opens another.
func (r *route) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	l, moved := r.current()
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(moved, cancel)
	context.AfterFunc(ctx, func() { stop() })
	return l.NewStream(ctx, desc, method, opts...)
}

// Route sends the lock's calls through the member at that URL from now on.
func (c *Cluster) Route(via string) { c.route.set(c.life, c.conn(via)) }
