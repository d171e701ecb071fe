package sandbox

import (
	"context"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

const rootUser = "root"

// EnableAuth turns on etcd's user authentication, with the root role for the
// given user. [ControlPlane.ClientCert] then names no user. The sandbox's own
// clients go on working: under TLS for good, and in a plain control plane
// through members that have not restarted since.
func (c *Cluster) EnableAuth(ctx context.Context, user, password string) error {
	client, err := c.Client(ctx)
	if err != nil {
		return err
	}
	if _, err := client.RoleAdd(ctx, rootUser); err != nil {
		return fmt.Errorf("adding the root role: %w", err)
	}
	for name := range map[string]bool{rootUser: true, user: true} {
		if _, err := client.UserAdd(ctx, name, password); err != nil {
			return fmt.Errorf("adding user %s: %w", name, err)
		}
		if _, err := client.UserGrantRole(ctx, name, rootUser); err != nil {
			return fmt.Errorf("granting %s the root role: %w", name, err)
		}
	}
	if _, err := client.AuthEnable(ctx); err != nil {
		return fmt.Errorf("enabling authentication: %w", err)
	}
	if c.plane.opts.Plain {
		reply, err := client.Authenticate(ctx, rootUser, password)
		if err != nil {
			return fmt.Errorf("logging in: %w", err)
		}
		c.token.Store(&reply.Token)
	}
	return nil
}

// rootToken logs in the clients of a cluster that has no certificates to do it.
type rootToken struct{ cluster *Cluster }

func (r rootToken) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if token := r.cluster.token.Load(); token != nil {
		return map[string]string{rpctypes.TokenFieldNameGRPC: *token}, nil
	}
	return map[string]string{}, nil
}

func (rootToken) RequireTransportSecurity() bool { return false }
