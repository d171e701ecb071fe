package etcdadmin

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// A machine without power drops packets, so its dial ends only with the probe.
// The verdict must not depend on which of the two returns first.
func TestDialThatHangsIsUnreachable(t *testing.T) {
	hang := func(ctx context.Context, _ string) (net.Conn, error) {
		<-ctx.Done()
		return nil, &net.OpError{Op: "dial", Err: ctx.Err()}
	}
	reach, _ := within(t.Context(), time.Millisecond, func(ctx context.Context, progress func()) (membership.Reach, bool) {
		seen := trace{progress: progress}
		_, _ = seen.dial(ctx, hang, "")
		reach, _ := seen.diagnose(true, DefaultProbeTimeout, membership.Certificate{})
		return reach, false
	})
	if reach != membership.Unreachable {
		t.Errorf("got %s, want %s", reach, membership.Unreachable)
	}
}
