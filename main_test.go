package quorate_test

import (
	"context"
	"crypto/tls"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/quorate-etcd/quorate"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
	"github.com/quorate-etcd/quorate/internal/seq"
)

func TestMain(m *testing.M) {
	st.Init()
	goleak.VerifyTestMain(m)
}

// noSettling also takes away etcd's own checks, so that every refusal is quorate's.
var noSettling = []string{"--strict-reconfig-check=false"}

// steady is noSettling for a test whose steps depend on who leads.
var steady = append([]string{st.SteadyLeader}, noSettling...)

// probeTimeout is more than a live member takes on a busy machine.
const probeTimeout = 10 * time.Second

// configOf lists these machines, and has only the first machine of all as its endpoint.
func configOf(t *testing.T, etcd *sandbox.ControlPlane, machines ...string) quorate.Config {
	t.Helper()
	credentials, err := etcd.ClientCert.ClientTLS()
	st.Check(t, err)
	config := quorate.Config{ProbeTimeout: probeTimeout, Actor: "an operator"}
	for _, c := range etcd.Clusters {
		config.Clusters = append(config.Clusters, quorate.Cluster{Name: c.Name, Endpoints: []string{c.Member("cp-1").ClientURL}, TLS: credentials})
	}
	for _, name := range machines {
		config.Machines = append(config.Machines, quorate.Machine{Name: name, Address: etcd.Machine(name).Address})
	}
	return config
}

func open(t *testing.T, config quorate.Config) *quorate.ControlPlane {
	t.Helper()
	cp, err := quorate.New(config)
	st.Check(t, err)
	t.Cleanup(cp.Close)
	return cp
}

func observe(t *testing.T, cp *quorate.ControlPlane) *quorate.State {
	t.Helper()
	state, err := cp.Observe(st.Context(t))
	st.Check(t, err)
	return state
}

// plan ends the test unless the plan has just these steps.
func plan(t *testing.T, cp *quorate.ControlPlane, goal quorate.Goal, steps ...string) *quorate.Plan {
	t.Helper()
	plan, err := observe(t, cp).Plan(goal)
	st.Check(t, err)
	if got, want := seq.Join(plan.Steps(), "; ", quorate.Step.String), strings.Join(steps, "; "); got != want {
		t.Fatalf("the plan is %q, want %q", got, want)
	}
	return plan
}

func wantRefusal(t *testing.T, err error, code quorate.Code, words string) {
	t.Helper()
	if refusal, ok := errors.AsType[*quorate.Refusal](err); !ok || refusal.Code != code || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %#v, want the refusal %s with %q", err, code, words)
	}
}

func wantError(t *testing.T, err error, words string, kinds ...error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
	for _, kind := range kinds {
		if !errors.Is(err, kind) {
			t.Fatalf("%q is not %q", err, kind)
		}
	}
}

type exampleCluster struct {
	endpoints, addresses []string
	tls                  *tls.Config
	stop                 func()
}

// startThreeMembers starts the cluster of an example, which cp-1 leads.
func startThreeMembers() exampleCluster {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), st.Patience)
	defer cancel()
	dir, err := os.MkdirTemp("", "quorate-example-")
	check(err)
	etcd, err := sandbox.Start(ctx, sandbox.Options{Dir: dir, Machines: sandbox.Machines(3), Flags: noSettling, Launcher: st.OwnEtcd()})
	check(err)
	check(etcd.Main().MoveLeaderTo(ctx, "cp-1"))
	config, err := etcd.ClientCert.ClientTLS()
	check(err)
	return exampleCluster{
		endpoints: etcd.Main().Endpoints(), tls: config,
		addresses: seq.Map(etcd.Machines(), func(m *sandbox.Machine) string { return m.Address }),
		stop:      func() { check(errors.Join(etcd.Close(), os.RemoveAll(dir))) },
	}
}
