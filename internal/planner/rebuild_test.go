package planner_test

import (
	"slices"
	"testing"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// stoppedRuin has three stopped machines, of which cp-2 has the newest data.
func stoppedRuin() *ruin {
	return &ruin{boxes: []box{{data: oldData(0, 3, 1)}, {data: oldData(1, 3, 3)}, {data: oldData(2, 3, 2)}}}
}

// killedAfter is the stopped ruin, once a run has taken its last step of that action.
func killedAfter(t *testing.T, action planner.RebuildAction) *ruin {
	w, req := stoppedRuin(), planner.RebuildRequest{}
	for {
		plan := planner.Rebuild(w.survey(), req)
		steps := plan.Next()
		for i, step := range steps {
			if err := w.take(step, func() {}); err != nil {
				t.Fatal(err)
			}
			if req.Done = append(req.Done, step); step.Action == action && (i == len(steps)-1 || steps[i+1].Action != action) {
				return w
			}
		}
		if len(steps) == 0 {
			t.Fatalf("no step of the rebuild is %s", action)
		}
	}
}

// A rebuildCase changes a survey and a request, and says what must come of them.
type rebuildCase struct {
	*membership.ClusterSurvey
	survey *membership.Survey
	planner.RebuildRequest
}

func (c *rebuildCase) disk(i int) *membership.Disk { return &c.Sites[i].Disk }

func (c *rebuildCase) lose(i int) {
	*c.Sites[i] = membership.Site{Machine: c.Sites[i].Machine, Problem: "no route"}
	c.Gone = append(c.Gone, boxName(i))
}

// run has etcd run on the machines, and accept connections without a reply.
func (c *rebuildCase) run(machines ...int) {
	for _, i := range machines {
		c.disk(i).Running, c.Sites[i].Host.Stopped, c.Observation.Answers[i].Reach = true, false, membership.Mute
	}
}

func (c *rebuildCase) move(machines ...int) {
	for _, i := range machines {
		c.Sites[i].IPs = []string{"198.51.100." + boxName(i)[3:]}
		c.Sites[i].Machine.Addresses = c.Sites[i].IPs
	}
}

func (c *rebuildCase) wipe(machines ...int) {
	for _, i := range machines {
		c.Sites[i].Disk, c.Sites[i].Host.Data = membership.Disk{}, membership.DataEmpty
	}
}

func (c *rebuildCase) giveSnapshot() {
	c.Snapshot = &membership.Disk{Revision: 2, Room: 100, Members: oldData(0, 3, 1).Members}
	c.Snapshot.Last = membership.LogPosition{Term: 2, Index: 10}
}

func (c *rebuildCase) confirm() { c.Confirmed = new(planner.Rebuild(c.survey, c.RebuildRequest)) }

func TestRebuildDecisions(t *testing.T) {
	t.Parallel()
	type given = *rebuildCase
	tests := []struct {
		name   string
		after  planner.RebuildAction
		change func(given)
		// Either the cause, or the basis and the source.
		cause  planner.RebuildCause
		basis  planner.Basis
		source string
		warns  advice.Code
	}{
		{name: "a majority only needs starting", change: func(given) {}, basis: planner.NewestLog, source: "cp-2", warns: advice.CodeMajorityIntact},
		{name: "the gone are a majority", change: func(c given) { c.lose(1); c.lose(2) }, basis: planner.NewestLog, source: "cp-1", warns: advice.CodeGoneMajority},
		{name: "the platform owns etcd", change: func(c given) { c.survey.Inventory.Platform.OwnsEtcd = true }, cause: planner.PlatformOwnsEtcd},
		{name: "a host's platform owns etcd", change: func(c given) { c.Sites[0].Host.Supervisor = membership.PlatformService }, cause: planner.PlatformOwnsEtcd},
		{name: "hooks that may wipe", change: func(c given) { c.Sites[1].Host.Supervisor = membership.InventoryHooks }, cause: planner.HooksMayWipe},
		{name: "all are gone", change: func(c given) { c.lose(0); c.lose(1); c.lose(2) }, cause: planner.NoMachines},
		{name: "a machine is not reached", change: func(c given) { c.lose(1); c.Gone = nil }, cause: planner.NotReached},
		{name: "a gone machine replies that its disk is full", change: func(c given) { c.lose(1); c.Sites[1].Replied = true }, cause: planner.NotReached},
		{name: "a gone machine is reached", change: func(c given) { c.Gone = []string{"CP-1"} }, cause: planner.GoneAnswers},
		{name: "a gone machine accepts connections", change: func(c given) { c.run(0); c.lose(0) }, cause: planner.Unfenced},
		{name: "a gone machine's peer port replies", change: func(c given) {
			c.lose(0)
			c.Observation.PeerAnswers = []membership.PeerAnswer{{URL: boxPeer(0), Reach: membership.Answered}}
		}, cause: planner.Unfenced},
		{name: "a gone machine's name no longer resolves", change: func(c given) { c.lose(0); c.Observation.Answers[0].Reach = membership.Unresolved }, basis: planner.NewestLog, source: "cp-2"},
		{name: "a member answers where etcd seems stopped", change: func(c given) {
			c.Observation.Answers[0] = membership.Answer{URL: boxClient(0), Reach: membership.Answered, ClusterID: oldCluster, MemberID: c.disk(0).MemberID}
		}, cause: planner.Unfenced},
		{name: "a typo in --gone", change: func(c given) { c.Gone = []string{"cp-9"} }, cause: planner.UnknownGone},
		{name: "a member is left out of the inventory", change: func(c given) { c.Sites = c.Sites[:2] }, cause: planner.Unaccounted},
		{name: "and is named", change: func(c given) { c.Sites, c.Gone = c.Sites[:2], []string{"cp-3"} }, basis: planner.NewestLog, source: "cp-2"},
		{name: "a majority runs and says nothing", change: func(c given) { c.run(0, 1) }, cause: planner.QuorumMayLive},
		{name: "a member runs whose data lists nobody", change: func(c given) { c.run(0); c.disk(0).Members = nil }, cause: planner.QuorumMayLive},
		{name: "all run, and all have moved", change: func(c given) { c.run(0, 1, 2); c.move(0, 1, 2) }, basis: planner.NewestLog, source: "cp-2"},
		{name: "all run, and one can still be dialled", change: func(c given) { c.run(0, 1, 2); c.move(0, 1) }, cause: planner.QuorumMayLive},
		{name: "all run, and keep their old addresses too", change: func(c given) {
			c.run(0, 1, 2)
			c.move(0, 1, 2)
			c.Sites[2].IPs = []string{"192.0.2.3", "198.51.100.3"}
		}, cause: planner.QuorumMayLive},
		{name: "the survivor's certificate is not accepted", change: func(c given) { c.run(0); c.Observation.Answers[0].Reach = membership.Blocked }, cause: planner.OutOfReach},

		{name: "no data", change: func(c given) { c.wipe(0, 1, 2) }, cause: planner.NoData},
		{name: "among equals, one that stays", change: func(c given) {
			c.Sites[0].Disk, c.Sites[0].Machine.State = oldData(0, 3, 3).Disk, membership.Leaving
		}, basis: planner.NewestLog, source: "cp-2"},
		{name: "another cluster's data", change: func(c given) { c.disk(0).ClusterID++ }, cause: planner.RivalData},
		{name: "the same IDs, and other entries", change: func(c given) { c.disk(2).Samples[0].Sum++ }, cause: planner.RivalData},
		{name: "a higher term, and fewer entries than were committed", change: func(c given) { c.disk(0).Last.Term = 9 }, cause: planner.RivalData},
		{name: "an entry that was overwritten", change: func(c given) { c.disk(2).Samples[1].Term-- }, basis: planner.NewestLog, source: "cp-2"},
		{name: "the only data never had a peer", change: func(c given) { c.wipe(0, 2); c.disk(1).Members = c.disk(1).Members[1:2] }, cause: planner.SelfStarted},
		{name: "the inventory pins another ID", change: func(c given) { c.Spec.ID = 7 }, cause: planner.OtherCluster},
		{name: "the newest is damaged", change: func(c given) { c.disk(1).Damage = "a bad page" }, cause: planner.DamagedData},
		{name: "and another is named", change: func(c given) { c.disk(1).Damage, c.From = "a bad page", "cp-3" }, basis: planner.NamedData, source: "cp-3", warns: advice.CodeDataPassedOver},
		{name: "and it is named", change: func(c given) { c.disk(1).Damage, c.From = "a bad page", "cp-2" }, cause: planner.UnusableFrom},
		{name: "an older one is damaged", change: func(c given) { c.disk(0).Damage = "a bad page" }, basis: planner.NewestLog, source: "cp-2"},
		{name: "a snapshot over data", change: given.giveSnapshot, cause: planner.SnapshotOverData},
		{name: "on purpose", change: func(c given) { c.giveSnapshot(); c.OverData = true }, basis: planner.SnapshotOf, source: "cp-1", warns: advice.CodeDataPassedOver},
		{name: "a snapshot onto empty disks", change: func(c given) { c.giveSnapshot(); c.wipe(0, 1, 2) }, basis: planner.SnapshotOf, source: "cp-1"},
		{name: "a full disk", change: func(c given) { c.Sites[2].Host.FreeBytes = 99 }, cause: planner.NoRoom},
		{name: "no address", change: func(c given) { c.wipe(0); c.Sites[0].Machine.Addresses = nil }, cause: planner.NoAddress},

		{name: "etcd is started again behind the run", change: func(c given) {
			c.confirm()
			c.Done = c.Confirmed.Next()
			c.run(0)
		}, cause: planner.StepUndone},
		{name: "quorum returns during the question", change: func(c given) { c.confirm(); c.Observation.Answers[0].Linearizable = true }, cause: planner.QuorumLives},
		{name: "an interrupted rebuild", after: planner.AddMembers, change: func(given) {}, basis: planner.Interrupted, source: "cp-2"},
		{name: "abandoned long ago", after: planner.AddMembers, change: func(c given) { c.survey.At = c.survey.At.Add(planner.RebuildRecordLife) }, cause: planner.QuorumLives},
		{name: "and its cluster has lost quorum since", after: planner.AddMembers, change: func(c given) {
			c.stopAll()
			c.disk(2).Last.Index++
		}, basis: planner.NewestLog, source: "cp-3"},
		{name: "during the question", after: planner.AddMembers, change: func(c given) { c.confirm(); c.stopAll() }, cause: planner.PlanOvertaken},
		{name: "the old cluster has run since", after: planner.RecoverData, change: func(c given) { c.disk(0).Last.Term = 9 }, cause: planner.RivalData},
		{name: "a machine returns with older data", after: planner.RecoverData, change: func(c given) { c.disk(0).Last.Index++ }, basis: planner.Interrupted, source: "cp-2"},
		{name: "a snapshot is asked for now", after: planner.SetAside, change: given.giveSnapshot, cause: planner.SnapshotOverData},
		{name: "another machine is named now", after: planner.RecoverData, change: func(c given) { c.From = "cp-3" }, basis: planner.NamedData, source: "cp-3"},
		{name: "the address has changed again", after: planner.RecoverData, change: func(c given) { c.move(1) }, basis: planner.NewestLog, source: "cp-2"},
	}
	covered := map[planner.RebuildCause]bool{}
	for _, test := range tests {
		covered[test.cause] = true
		t.Run(test.name, func(t *testing.T) {
			w := stoppedRuin()
			if test.after != "" {
				w = killedAfter(t, test.after)
			}
			c := &rebuildCase{survey: w.survey()}
			c.ClusterSurvey = c.survey.Clusters[0]
			test.change(c)
			plan := planner.Rebuild(c.survey, c.RebuildRequest)
			words := advice.ExplainRebuild(&plan)
			if test.cause != 0 {
				if len(plan.Refusals) != 1 || plan.Refusals[0].Cause != test.cause || len(plan.Steps) > 0 || words[0].Code == "" || words[0].Remedy.Text == "" {
					t.Fatalf("got %d steps and the refusals %v, want cause %d with a remedy", len(plan.Steps), words, test.cause)
				}
				return
			}
			if len(words) > 0 {
				t.Fatalf("refused: %v", words)
			}
			if got := plan.Clusters[0]; got.Basis != test.basis || got.Source.Machine.Name != test.source {
				t.Errorf("it starts on %s (%s), want %s (%s)", got.Source.Machine.Name, got.Basis, test.source, test.basis)
			}
			if codes := seq.Map(advice.RebuildWarnings(&plan), func(f advice.Finding) advice.Code { return f.Code }); test.warns != "" && !slices.Contains(codes, test.warns) {
				t.Errorf("it warns of %v, want %s", codes, test.warns)
			}
		})
	}
	for cause := planner.RebuildCause(1); cause < planner.RebuildCauses; cause++ {
		if !covered[cause] {
			t.Errorf("no case ends in cause %d", cause)
		}
	}
}

func (c *rebuildCase) stopAll() {
	for i, s := range c.Sites {
		s.Disk.Running, s.Host.Stopped, c.Observation.Answers[i] = false, true, membership.Answer{URL: boxClient(i), Reach: membership.Unreachable}
	}
}

func TestRebuildLeavesAClusterWithQuorumAlone(t *testing.T) {
	t.Parallel()
	healthy := stoppedRuin()
	for i := range healthy.boxes {
		healthy.boxes[i].running = true
	}
	survey, events := healthy.survey(), stoppedRuin().survey().Clusters[0]
	events.Spec.Name, survey.Clusters = "events", append(survey.Clusters, events)

	plan := planner.Rebuild(survey, planner.RebuildRequest{})
	if len(plan.Kept) != 1 || len(plan.Steps) == 0 || slices.ContainsFunc(plan.Steps, func(s planner.RebuildStep) bool { return s.Cluster.Spec.Name != "events" }) {
		t.Errorf("kept %d clusters, with the steps %v; want steps for events alone", len(plan.Kept), seq.Map(plan.Steps, advice.RebuildStep))
	}
	if only := planner.Rebuild(survey, planner.RebuildRequest{Clusters: []string{"main"}}); len(only.Steps) > 0 {
		t.Error("a cluster was rebuilt that --cluster does not name")
	}
	survey.Clusters[0] = stoppedRuin().survey().Clusters[0]
	if later := planner.Rebuild(survey, planner.RebuildRequest{Confirmed: &plan}); len(later.Steps) > 0 {
		t.Error("a cluster was rebuilt that the confirmed plan left alone")
	}
}
