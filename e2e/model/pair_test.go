//go:build e2e

package model

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// pair is a real cluster and its model.
type pair struct {
	t     *testing.T
	real  *sandbox.Cluster
	admin *etcdadmin.Cluster
	model *model.Etcd
	// ids outlasts removals, and joins holds what each learner is to start with.
	ids   map[string]membership.MemberID
	joins map[string][]string
}

var spec = membership.ClusterSpec{Name: "main"}

func startPair(t *testing.T, version string, voters int) *pair {
	t.Helper()
	cp := sandboxtest.Start(t, sandbox.Options{
		Machines: sandbox.Machines(voters), Plain: true, Launcher: sandbox.Process{Path: sandboxtest.Tool(t, "etcd-"+version)},
	})
	p := &pair{t: t, real: cp.Main(), ids: map[string]membership.MemberID{}, joins: map[string][]string{}}
	p.model = &model.Etcd{ID: p.real.ID, Version: version, StrictAdd: version == "3.5.21", Committed: 100}
	for _, m := range p.real.Seats() {
		p.list(m.Machine.Name, m.ID(), false, model.Up)
	}
	for n := voters + 1; n <= 6; n++ {
		sandboxtest.AddMachine(t, cp, fmt.Sprint("cp-", n), "")
	}
	p.admin = etcdadmin.New(etcdadmin.Config{Cluster: spec.Name, Endpoints: []string{p.real.Member("cp-1").ClientURL}})
	t.Cleanup(p.admin.Close)
	p.do("lead", "cp-1")
	sandboxtest.Check(t, p.real.WaitSettled(sandboxtest.Context(t)))
	return p
}

func (p *pair) list(machine string, id membership.MemberID, learner bool, condition model.Condition) {
	m := p.real.Member(machine)
	p.ids[machine] = id
	p.model.Members = append(p.model.Members, model.Member{Condition: condition, Member: membership.Member{
		ID: id, Name: machine, Learner: learner, PeerURLs: []string{m.PeerURL}, ClientURLs: []string{m.ClientURL},
	}})
}

// listAdded brings the model up to date with an addition, whose ID etcd chose.
func (p *pair) listAdded(machine string) {
	members, err := p.real.Members(sandboxtest.Context(p.t))
	sandboxtest.Check(p.t, err)
	added, initial := p.real.Member(machine), []string{}
	for _, m := range members {
		if m.GetPeerURLs()[0] == added.PeerURL {
			p.list(machine, membership.MemberID(m.GetID()), m.GetIsLearner(), model.Unstarted)
		}
	}
	for _, m := range p.model.Members {
		initial = append(initial, m.Name+"="+m.PeerURLs[0])
	}
	p.joins[machine] = []string{
		"ETCD_NAME=" + machine, "ETCD_INITIAL_CLUSTER=" + strings.Join(initial, ","), "ETCD_INITIAL_CLUSTER_STATE=existing",
		"ETCD_INITIAL_ADVERTISE_PEER_URLS=" + added.PeerURL, "ETCD_ADVERTISE_CLIENT_URLS=" + added.ClientURL,
	}
}

func (p *pair) do(verb, machine string) {
	t, ctx, m, id := p.t, sandboxtest.Context(p.t), p.real.Member(machine), p.ids[machine]
	step := planner.Step{Cluster: spec.Name, Member: id, Name: machine, PeerURL: m.PeerURL}
	switch verb {
	case "add", "try-add":
		if step.Action = planner.AddLearner; !p.send(step) {
			return
		}
		if p.listAdded(machine); verb == "try-add" {
			p.do("remove", machine)
		}
	case "remove", "promote", "hand-over":
		step.Action = map[string]planner.Action{"remove": planner.Remove, "promote": planner.Promote, "hand-over": planner.MoveLeader}[verb]
		if p.send(step) {
			p.model.Apply(spec, step)
		}
	case "add-voter":
		sandboxtest.Eventually(t, "the voter to be added", func() error {
			_, err := p.real.Member("cp-1").Client().MemberAdd(ctx, []string{m.PeerURL})
			return err
		})
		p.listAdded(machine)
	case "lead":
		sandboxtest.Check(t, p.real.MoveLeaderTo(ctx, machine))
		p.model.Leader = id
	case "start":
		sandboxtest.Check(t, m.Join(ctx, p.joins[machine]))
		p.model.Member(id).Condition, p.model.Member(id).Lag = model.Up, 0
	case "outwait":
		// That a member never forgets its leader can be shown only by giving it time to.
		time.Sleep(5 * time.Second)
	case "freeze":
		sandboxtest.Check(t, m.Freeze())
		p.model.Member(id).Condition = model.Frozen
	case "kill":
		m.Kill()
		p.model.Member(id).Condition = model.Down
		sandboxtest.WaitPeerMissed(t, p.real.Member("cp-1").ClientURL, nil, id)
	default:
		t.Fatalf("unknown step %q", verb)
	}
}

// send puts a step to both through cp-1, and reports whether they admit it. The
// model has no clock, so etcd is asked again for as long as it says "not yet".
func (p *pair) send(step planner.Step) bool {
	want := verdict(p.model.Admit(step, p.ids["cp-1"]))
	var got string
	sandboxtest.Eventually(p.t, fmt.Sprintf("etcd's answer to %q to be %q", step, want), func() error {
		ctx, cancel := context.WithTimeout(p.t.Context(), 20*time.Second)
		defer cancel()
		err := p.admin.Send(ctx, step, p.real.Member("cp-1").ClientURL)
		if got = verdict(err); got != want && (errors.Is(err, planner.ErrSettling) || errors.Is(err, planner.ErrTransient)) {
			return err
		}
		return nil
	})
	p.t.Logf("%d voters, %d working: %s: %s", p.model.Voters(nil), p.model.Voters(model.Member.Working), step, got)
	if got != want {
		p.t.Fatalf("%s: etcd says %q, the model %q", step, got, want)
	}
	return got == "admitted"
}

func verdict(err error) string {
	switch {
	case err == nil:
		return "admitted"
	case errors.Is(err, planner.ErrSettling):
		return "unhealthy"
	case errors.Is(err, planner.ErrTransient):
		return "not now"
	case errors.Is(err, planner.ErrNotFound):
		return "not found"
	case strings.Contains(err.Error(), model.ErrTooFewStarted.Error()):
		return "too few started"
	}
	return err.Error()
}

// compareViews waits until real probes lead to the conclusions that the model's do.
func (p *pair) compareViews() {
	inventory := membership.Inventory{Clusters: []membership.ClusterSpec{spec}}
	describe := func(obs membership.Observation, inquire func(membership.Inquiry) membership.Testimony) string {
		view := membership.Assess(inventory, []membership.Observation{obs})
		for inquiries := view.Inquiries(nil); inquiries != nil; inquiries = view.Inquiries(nil) {
			obs.Testimony.Add(inquire(inquiries[0]))
			view = membership.Assess(inventory, []membership.Observation{obs})
		}
		c := view.Clusters[0]
		text := string(c.QuorumState)
		for _, m := range c.Members {
			text += fmt.Sprintf("; %s %s learner=%t follows=%s", m.Label(), m.Health, m.Learner, m.Status.Leader)
		}
		return text
	}
	want := describe(p.model.Observe(spec, nil, membership.HealthOnly), p.model.Inquire)
	sandboxtest.Eventually(p.t, "probes to find "+want, func() error {
		ctx := sandboxtest.Context(p.t)
		inquire := func(q membership.Inquiry) membership.Testimony { return p.admin.Inquire(ctx, q) }
		if got := describe(p.admin.Observe(ctx, spec, nil, membership.HealthOnly), inquire); got != want {
			return errors.New("they find " + got)
		}
		return nil
	})
}
