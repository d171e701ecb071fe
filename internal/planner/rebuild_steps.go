package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// RebuildAction is what a [RebuildStep] does. Each may be repeated.
type RebuildAction string

// The actions of a rebuild.
const (
	// StopKubernetes stops a machine's API server, controller manager and scheduler.
	StopKubernetes RebuildAction = "stop-kubernetes"
	// Fence stops etcd, so that a reboot does not start it either.
	Fence RebuildAction = "fence"
	// RecoverData makes the new cluster's data, and then does as InstallData.
	RecoverData RebuildAction = "recover"
	// InstallData moves the source's old data aside, and puts the new in its place.
	InstallData RebuildAction = "install"
	// SetAside moves another machine's data aside.
	SetAside RebuildAction = "move-aside"
	// StartFirst starts the new cluster's first member, and waits until it serves.
	StartFirst RebuildAction = "start"
	// AddMembers is the goal [Converge], on the machines that were reached.
	AddMembers RebuildAction = "add-members"
	// CompareData proves that all members are healthy, and have equal hashes.
	CompareData RebuildAction = "compare"
	// StartKubernetes restarts a machine's kubelet, and starts what StopKubernetes stopped.
	StartKubernetes RebuildAction = "start-kubernetes"
	// CheckKubernetes waits until a machine's API server lists the new cluster's data.
	CheckKubernetes RebuildAction = "check-kubernetes"
	// DropRecord ends the rebuild.
	DropRecord RebuildAction = "finish"
)

// rebuildStages has the actions in order. Each stage rests on a survey of its own: data
// is chosen only when all is stopped, and started only when no other is left.
var rebuildStages = [][]RebuildAction{
	{StopKubernetes, Fence},
	{RecoverData, InstallData, SetAside},
	{StartFirst, AddMembers, CompareData, StartKubernetes, CheckKubernetes, DropRecord},
}

func (a RebuildAction) stage() int {
	return slices.IndexFunc(rebuildStages, func(stage []RebuildAction) bool { return slices.Contains(stage, a) })
}

// Together reports whether the action may be taken on all its machines at once.
func (a RebuildAction) Together() bool {
	return a.stage() == 0 || a == StartKubernetes
}

// Shared reports whether one step of the action serves every cluster.
func (a RebuildAction) Shared() bool {
	return slices.Contains([]RebuildAction{StopKubernetes, AddMembers, CompareData, StartKubernetes}, a)
}

// RebuildStep is one action on one machine, or on all.
type RebuildStep struct {
	Action  RebuildAction
	Cluster *ClusterRebuild
	// Site is nil for a step on all machines.
	Site *membership.Site
}

// Machine is the name of the step's machine, or "".
func (s RebuildStep) Machine() string {
	if s.Site == nil {
		return ""
	}
	return s.Site.Machine.Name
}

// Same reports whether two steps, which may be of different plans, do the same.
func (s RebuildStep) Same(other RebuildStep) bool {
	return s.Action == other.Action && s.Machine() == other.Machine() && (s.Action.Shared() || s.Cluster.Spec.Name == other.Cluster.Spec.Name)
}

// Next returns the steps that the plan's survey is enough for.
func (p *RebuildPlan) Next() []RebuildStep {
	return seq.Filter(p.Steps, func(s RebuildStep) bool { return s.Action.stage() == p.Steps[0].Action.stage() })
}

// Settings are what the source starts with.
func (c *ClusterRebuild) Settings() *membership.Settings {
	name, host := c.Spec.MemberName(c.Source.Machine), c.Source.Host
	settings := &membership.Settings{
		Name:                     name,
		InitialCluster:           seq.Join(c.Record.PeerURLs, ",", func(url string) string { return name + "=" + url }),
		InitialAdvertisePeerURLs: strings.Join(c.Record.PeerURLs, ","),
		AdvertiseClientURLs:      c.Spec.ClientURL(c.Source.Machine),
	}
	keepClientURLs(settings, host, c.Record.PeerURLs[0])
	return settings
}

func orderRebuild(steps []RebuildStep) []RebuildStep {
	order := slices.Concat(rebuildStages...)
	slices.SortStableFunc(steps, func(a, b RebuildStep) int { return slices.Index(order, a.Action) - slices.Index(order, b.Action) })
	var distinct []RebuildStep
	for _, s := range steps {
		if !slices.ContainsFunc(distinct, s.Same) {
			distinct = append(distinct, s)
		}
	}
	return distinct
}

// launched reports whether the new cluster has been started, now or before.
func (r *rebuilder) launched() bool {
	disk := &r.Source.Disk
	return r.Basis == Interrupted && !disk.Staged && (r.serving || !r.Source.Host.Stopped || disk.Last.Index > 1)
}

// laySteps lists what is left to do. It refuses if a step is needed that was taken before.
func (r *rebuilder) laySteps() *RebuildRefusal {
	var undone *RebuildRefusal
	// A step that leaves no trace in a survey is taken once in each run.
	once := func(action RebuildAction, s *membership.Site) bool {
		step := RebuildStep{action, r.ClusterRebuild, s}
		fresh := !slices.ContainsFunc(r.req.Done, step.Same)
		if fresh {
			r.steps = append(r.steps, step)
		}
		return fresh
	}
	need := func(action RebuildAction, s *membership.Site) {
		if !once(action, s) {
			undone = cmp.Or(undone, &RebuildRefusal{Cause: StepUndone, Step: RebuildStep{action, r.ClusterRebuild, s}})
		}
	}

	fenced := r.toFence()
	for _, s := range fenced {
		if s.APIServer {
			once(StopKubernetes, s)
		}
		if s.Host.Stopped && !s.Disk.Running {
			once(Fence, s)
		} else {
			need(Fence, s)
		}
	}
	if r.Basis != Interrupted {
		need(RecoverData, r.Source)
	} else if r.Source.Disk.Staged {
		need(InstallData, r.Source)
	}
	for _, s := range fenced {
		if s != r.Source && (s.Host.Data != membership.DataEmpty || s.Disk.Staged) {
			need(SetAside, s)
		}
	}
	if !r.serving {
		once(StartFirst, r.Source)
	}
	once(AddMembers, nil)
	once(CompareData, nil)
	for _, s := range r.Reached() {
		if s.APIServer && stays(s) {
			once(StartKubernetes, s)
			once(CheckKubernetes, s)
		}
	}
	once(DropRecord, r.Source)
	return undone
}

// toFence returns the sites that must be stopped and emptied, oldest data first. Should
// the source be lost half way, the newest of the rest is then still in place.
func (r *rebuilder) toFence() []*membership.Site {
	sites := seq.Filter(r.Reached(), func(s *membership.Site) bool {
		old := s != r.Source && !r.joined(s) && (s.Disk.ClusterID != 0 || s.Disk.HasData())
		return old || !r.launched()
	})
	slices.SortStableFunc(sites, func(a, b *membership.Site) int {
		return cmp.Or(seq.TrueFirst(!a.Disk.HasData(), !b.Disk.HasData()), seq.TrueFirst(!a.Disk.EndUnknown, !b.Disk.EndUnknown), a.Disk.Last.Compare(b.Disk.Last))
	})
	return sites
}
