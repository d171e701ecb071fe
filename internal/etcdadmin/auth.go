package etcdadmin

import (
	"context"
	"fmt"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/status"
)

// authority is the voter that last proved itself. A learner wants a token like
// any member but cannot issue one, so its connection gets one from here.
type authority struct {
	mu    sync.Mutex
	voter *memberConn
	known chan struct{} // closed once voter is set
}

func (a *authority) set(voter *memberConn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.voter == nil {
		close(a.known)
	}
	a.voter = voter
}

func (a *authority) get(ctx context.Context) (*memberConn, bool) {
	select {
	case <-a.known:
	case <-ctx.Done():
		return nil, false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.voter, true
}

// needsLogIn reports whether there is a user who has not logged in on this connection.
func (l *memberConn) needsLogIn() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cluster.cfg.User != "" && !l.loggedIn
}

// logIn gets the connection a fresh token.
func (l *memberConn) logIn(ctx context.Context) error {
	token, err := l.authenticate(ctx)
	if is(err, errNotForLearner) {
		if voter, ok := l.cluster.authority.get(ctx); ok {
			token, err = voter.authenticate(ctx)
		}
	}
	if err != nil && !is(err, rpctypes.ErrAuthNotEnabled) {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.token, l.loggedIn = token, true
	return nil
}

func (l *memberConn) authenticate(ctx context.Context) (string, error) {
	conn, _, err := l.connection()
	if err != nil {
		return "", err
	}
	// Logging in goes through raft, and without a leader would only hang.
	reply, err := pb.NewAuthClient(conn).Authenticate(clientv3.WithRequireLeader(ctx),
		&pb.AuthenticateRequest{Name: l.cluster.cfg.User, Password: l.cluster.cfg.Password})
	return reply.GetToken(), err
}

// AuthEnabled asks the voter at that URL whether authentication is on. etcd 3.4 has no
// call for that, but turns down a login without a name for one reason or the other.
func (c *Cluster) AuthEnabled(ctx context.Context, url string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.ProbeTimeout)
	defer cancel()
	switch _, err := pb.NewAuthClient(c.conn(url)).Authenticate(ctx, &pb.AuthenticateRequest{}); {
	case is(err, rpctypes.ErrAuthNotEnabled):
		return false, nil
	case err == nil, denied(err):
		return true, nil
	default:
		return false, fmt.Errorf("%s did not say whether authentication is on: %s", url, status.Convert(err).Message())
	}
}
