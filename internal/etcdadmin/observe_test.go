package etcdadmin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptrace"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// These tests dial nothing real and run on a fake clock, so that they can say
// exactly how long a round takes. e2e/cli has the same faults on real etcd.

func observeMachines(t *testing.T, c *Cluster, n int) (membership.Observation, time.Duration) {
	t.Helper()
	var machines []membership.Machine
	for i := range n {
		machines = append(machines, membership.Machine{Addresses: []string{fmt.Sprint("192.0.2.", i+1)}})
	}
	start := time.Now()
	obs := c.Observe(t.Context(), membership.ClusterSpec{ClientScheme: "http", ClientPort: 2379}, machines, membership.HealthOnly)
	if len(obs.Answers) != n {
		t.Fatalf("got %d answers, want %d", len(obs.Answers), n)
	}
	return obs, time.Since(start)
}

func TestSilenceCostsOneTimeoutOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := make(chan struct{})
		c := New(Config{Dial: func(ctx context.Context, _ string) (net.Conn, error) {
			select {
			case <-ctx.Done():
				return nil, context.DeadlineExceeded
			case <-back:
				return nil, syscall.ECONNREFUSED
			}
		}})
		defer c.Close()
		if _, took := observeMachines(t, c, 7); took < DefaultProbeTimeout || took > DefaultProbeTimeout*9/8 {
			t.Errorf("seven silent machines took %s", took)
		}
		if obs, took := observeMachines(t, c, 7); took != 0 || obs.Answers[0].Detail != "no connection within 2s" {
			t.Errorf("the next round took %s and found %q", took, obs.Answers[0].Detail)
		}
		close(back)
		synctest.Wait()
		if obs, _ := observeMachines(t, c, 7); obs.Answers[0].Detail != "connection refused" {
			t.Errorf("once the machines reply, the round found %q", obs.Answers[0].Detail)
		}
	})
}

func TestOnlyTheFarEndIsEvidence(t *testing.T) {
	for _, tc := range []struct {
		err  error
		want membership.Reach
	}{
		{syscall.ECONNREFUSED, membership.Unreachable},
		{syscall.EHOSTUNREACH, membership.Unreachable},
		{&net.DNSError{Name: "cp-1"}, membership.Unresolved},
		{syscall.ENETUNREACH, membership.Blocked},
		{syscall.EMFILE, membership.Blocked},
		{errors.Join(ErrTunnel, syscall.ECONNREFUSED), membership.Blocked},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := New(Config{Dial: func(context.Context, string) (net.Conn, error) { return nil, tc.err }})
			defer c.Close()
			if obs, took := observeMachines(t, c, 1); took != 0 || obs.Answers[0].Reach != tc.want {
				t.Errorf("%v: %s after %s, want %s at once", tc.err, obs.Answers[0].Reach, took, tc.want)
			}
		})
	}
}

func TestNameServerThatHangsIsNotTheMember(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Config{Dial: func(ctx context.Context, _ string) (net.Conn, error) {
			httptrace.ContextClientTrace(ctx).DNSStart(httptrace.DNSStartInfo{})
			<-ctx.Done()
			return nil, ctx.Err()
		}})
		defer c.Close()
		if obs, _ := observeMachines(t, c, 1); obs.Answers[0].Reach != membership.Unresolved {
			t.Errorf("got %s (%s)", obs.Answers[0].Reach, obs.Answers[0].Detail)
		}
	})
}

// Only etcd that is waiting for quorum accepts a connection and then sends nothing.
func TestOnlyALongSilenceIsMute(t *testing.T) {
	const emptySettings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00" // how HTTP/2 begins
	listen := func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
	for name, tc := range map[string]struct {
		serve    func(net.Conn)
		patience time.Duration
		want     membership.Reach
	}{
		"silence":       {listen, DefaultProbeTimeout, membership.Mute},
		"brief silence": {listen, 10 * time.Millisecond, membership.Slow},
		"a greeting": {func(conn net.Conn) {
			go listen(conn)
			_, _ = io.WriteString(conn, emptySettings)
		}, DefaultProbeTimeout, membership.Slow},
		"a closed connection": {func(conn net.Conn) { _ = conn.Close() }, DefaultProbeTimeout, membership.HungUp},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := New(Config{ProbeTimeout: tc.patience, Dial: func(context.Context, string) (net.Conn, error) {
				near, far := net.Pipe()
				go tc.serve(far)
				return near, nil
			}})
			defer c.Close()
			if obs, _ := observeMachines(t, c, 1); obs.Answers[0].Reach != tc.want {
				t.Errorf("%s: got %s (%s), want %s", name, obs.Answers[0].Reach, obs.Answers[0].Detail, tc.want)
			}
		})
	}
}

func TestClassify(t *testing.T) {
	classes := []error{planner.ErrSettling, planner.ErrTransient, planner.ErrUnclear, planner.ErrNotFound}
	for _, tc := range []struct {
		action    planner.Action
		err, want error
	}{
		{planner.Remove, rpctypes.ErrGRPCUnhealthy, planner.ErrSettling},
		{planner.Remove, rpctypes.ErrGRPCMemberNotFound, planner.ErrNotFound},
		{planner.AddLearner, rpctypes.ErrGRPCMemberNotFound, planner.ErrTransient},
		{planner.Promote, rpctypes.ErrGRPCLearnerNotReady, planner.ErrTransient},
		{planner.Remove, rpctypes.ErrGRPCStopped, planner.ErrUnclear},
		{planner.Remove, rpctypes.ErrGRPCTimeout, planner.ErrUnclear},
		{planner.Remove, status.Error(codes.DeadlineExceeded, "context deadline exceeded"), planner.ErrUnclear},
		{planner.Promote, status.Error(codes.Unknown, "something new"), planner.ErrUnclear},
		{planner.Remove, rpctypes.ErrGRPCPermissionDenied, nil},
		{planner.Remove, rpctypes.ErrGRPCMemberNotEnoughStarted, nil},
	} {
		got := classify(tc.action, tc.err, "")
		if got == nil || slices.ContainsFunc(classes, func(class error) bool { return errors.Is(got, class) != errors.Is(class, tc.want) }) {
			t.Errorf("%s, %v: got %v, want the class %v", tc.action, tc.err, got, tc.want)
		}
	}
}

func TestParseErrors(t *testing.T) {
	got, unknown := parseErrors([]string{
		"etcdserver: no leader", "memberID:18446744073709551615 alarm:NOSPACE ", "memberID:7  alarm:CORRUPT", "alarm:CORRUPT ", "memberID:7 alarm:NEW",
	})
	want := []membership.Alarm{{Type: membership.NoSpace, Member: 1<<64 - 1}, {Type: membership.Corruption, Member: 7}, {Type: membership.Corruption}}
	if !slices.Equal(got, want) || !slices.Equal(unknown, []string{"memberID:7 alarm:NEW"}) {
		t.Errorf("got %v and %q, want %v and the new alarm", got, unknown, want)
	}
}
