package planner_test

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	model "github.com/quorate-etcd/quorate/internal/planner/plannertest"
)

// A wish is what the inventory says of a member's machine.
type wish string

const (
	wanted   wish = "wanted"
	leaving  wish = "leaving"
	unlisted wish = "unlisted"
)

// A kind is all that tells one member from another. Members of one kind differ
// only in name, so a state is a multiset of kinds.
type kind struct {
	learner   bool
	condition model.Condition
	wish      wish
}

func (k kind) votes() bool { return !k.learner && k.condition == model.Up }

var kinds = func() (all []kind) {
	for _, learner := range []bool{false, true} {
		for _, condition := range []model.Condition{model.Up, model.Down, model.Isolated, model.Unstarted} {
			for _, wish := range []wish{wanted, leaving, unlisted} {
				all = append(all, kind{learner, condition, wish})
			}
		}
	}
	return all
}()

// multisets yields every choice of 1 to size of these, with repeats and in their order.
func multisets[T any](of []T, size int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		var extend func(chosen []T, from int) bool
		extend = func(chosen []T, from int) bool {
			for i := from; i < len(of) && len(chosen) < size; i++ {
				next := append(slices.Clip(chosen), of[i])
				if !yield(next) || !extend(next, i) {
					return false
				}
			}
			return true
		}
		extend(nil, 0)
	}
}

// A state is a cluster and its inventory.
type state struct {
	*model.Etcd
	inv membership.Inventory
}

var mainCluster = membership.ClusterSpec{Name: "main", ClientScheme: "https", ClientPort: 2379}

// statesOf yields the states that have these members: under each leader, each
// kind of inventory and each add rule, with newcomers up to size in all.
func statesOf(members []kind, size int) iter.Seq[state] {
	return func(yield func(state) bool) {
		margin, mixed := 0, false
		for _, k := range members {
			if mixed = mixed || k.wish != members[0].wish; k.votes() {
				margin++
			} else if !k.learner {
				margin--
			}
		}
		if margin <= 0 {
			// Without quorum nobody leads and nothing may be done whatever is wished,
			// so the larger clusters are tried with one wish for all their members.
			if !mixed || len(members) <= 5 {
				yield(newState(members))
			}
			return
		}
		base := newState(members)
		for i, k := range members {
			if !k.votes() || slices.Index(members, k) < i {
				continue
			}
			s := state{base.Clone(), base.inv}
			s.Leader = s.Members[i].ID
			observed := s
			observed.inv.Source, observed.inv.Platform = membership.Observed, membership.Platform{}
			if !yield(s) || !yield(observed) {
				return
			}
			for n := len(members) + 1; n <= size; n++ {
				s.inv.Machines = append(slices.Clip(s.inv.Machines), machine(n))
				older := state{s.Clone(), s.inv}
				older.Version, older.StrictAdd = "3.5.21", true
				if !yield(s) || !yield(older) {
					return
				}
			}
		}
	}
}

func machine(n int) membership.Machine {
	return membership.Machine{Name: fmt.Sprint("cp-", n), Addresses: []string{fmt.Sprint("192.0.2.", n)}}
}

func newState(members []kind) state {
	s := state{&model.Etcd{ID: 1, Version: "3.7.4", Committed: 50000}, membership.Inventory{
		Source: membership.Declared, Clusters: []membership.ClusterSpec{mainCluster},
		Platform: membership.Platform{QuorateAdds: true, StartHook: true},
	}}
	for i, k := range members {
		host := machine(i + 1)
		m := model.Member{Condition: k.condition, Member: membership.Member{
			ID: membership.MemberID(i + 1), Name: host.Name, Learner: k.learner,
			PeerURLs: []string{"https://" + host.Addresses[0] + ":2380"}, ClientURLs: []string{mainCluster.ClientURL(&host)},
		}}
		s.Members = append(s.Members, m)
		if k.wish == leaving {
			host.State = membership.Leaving
		}
		if k.wish != unlisted {
			s.inv.Machines = append(s.inv.Machines, host)
		}
	}
	s.Leader = 1
	s.Commit() // taking the lock is a write, which all but the working members miss
	return s
}

func (s state) view() *membership.View {
	return s.look(nil)
}

func (s state) look(question membership.Question) *membership.View {
	return model.Look(s.inv, []*model.Etcd{s.Etcd}, []membership.Observation{s.Observe(mainCluster, s.inv.Machines, membership.PeerPorts)}, question)
}

// after returns the state that a step leads to.
func (s state) after(step planner.Step) state {
	s.Etcd = s.Clone()
	s.Apply(mainCluster, step)
	return s
}

// with returns the state once a member has failed or recovered.
func (s state) with(id membership.MemberID, condition model.Condition) state {
	s.Etcd = s.Clone()
	m := s.Member(id)
	m.Condition, m.Lag = condition, 0
	s.Elect()
	s.Commit()
	return s
}

func (s state) wish(m model.Member) wish {
	for _, machine := range s.inv.Machines {
		if machine.Name == m.Name && machine.State == membership.Leaving {
			return leaving
		} else if machine.Name == m.Name {
			return wanted
		}
	}
	return unlisted
}

// String writes the state as a scenario file does.
func (s state) String() string {
	var machines, members []string
	for _, m := range s.inv.Machines {
		machines = append(machines, strings.TrimSpace(m.Name+" "+string(m.State)))
	}
	for _, m := range s.Members {
		text := fmt.Sprintf("%s %s lag=%d", m.Name, m.Condition, m.Lag)
		if m.Learner {
			text += " learner"
		} else if m.ID == s.Leader {
			text += " leader"
		}
		members = append(members, text)
	}
	source := string(s.inv.Source)
	if s.inv.Platform.QuorateAdds {
		source += " adds start-hook"
	}
	return fmt.Sprintf("inventory %s: %s\ncluster main version=%s: %s", source, strings.Join(machines, ", "), s.Version, strings.Join(members, ", "))
}
