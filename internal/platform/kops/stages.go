package kops

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// Stage is one safe part of an edit. It adds two machines, swaps one, or drops two.
type Stage struct {
	// File is the name that the stage is written under: 01.yaml onward.
	File             string
	Leaving, Joining []*Group
	// YAML holds the whole cluster's manifests as they stand after the stage.
	YAML []byte

	edit *Edit
	// groups are the machines after the stage, each from Old or from New.
	groups []*Group
}

// Stages cuts the edit into parts that kops accepts and that each keep quorum.
// The last is the new manifest. The refusal says why there is no such series.
func (e *Edit) Stages() ([]Stage, *advice.Refusal) {
	refusal := &advice.Refusal{Outcome: advice.Refused, Code: codeNoStages, Summary: "this edit cannot be split into safe stages"}
	if fault, ok := firstCritical(e.faults); ok {
		refusal.Summary = "this edit is not safe, in one go or in stages"
		if fault.Code == codeEditNotUnderstood {
			refusal.Code, refusal.Summary = fault.Code, "part of this edit was not understood, so quorate cannot say that it is safe"
		}
		refusal.Details, refusal.Remedy = []string{fault.Message}, fault.Remedy
		return nil, refusal
	}
	stages, err := e.cut()
	if err != nil {
		refusal.Summary += ": " + err.Error()
		return nil, refusal
	}
	return stages, nil
}

func (e *Edit) cut() ([]Stage, error) {
	if len(e.Leaving) > 0 && len(e.New.Clusters) > len(e.Old.Clusters) {
		return nil, errors.New("the edit both adds an etcd cluster and takes members away: do this in two separate edits")
	}
	stages, err := e.order()
	if err != nil {
		return nil, err
	}
	for i := range stages {
		s := &stages[i]
		s.File, s.edit = fmt.Sprintf("%02d.yaml", i+1), e
		if err := s.build(i == len(stages)-1); err != nil {
			return nil, fmt.Errorf("in stage %d, %w", i+1, err)
		}
	}
	return stages, nil
}

// order grows first and shrinks last, so that swaps happen at the larger size,
// which tolerates more failures. Groups that are gone already leave first.
func (e *Edit) order() ([]Stage, error) {
	if (len(e.Joining)-len(e.Leaving))%2 != 0 {
		return nil, errors.New("the old manifest has an even number of members, so kops never accepted it: export the present state with kops get -o yaml")
	}
	s := stager{groups: e.Old.Groups, leaving: slices.Clone(e.Leaving), joining: slices.Clone(e.Joining)}
	var stages []Stage
	for len(s.leaving)+len(s.joining) > 0 {
		var stage Stage
		gone := seq.Filter(s.leaving, func(g *Group) bool { return g.Missing })
		switch surplus := len(s.leaving) - len(s.joining); {
		case surplus > 0 && (len(s.joining) == 0 || len(gone) > 1):
			stage.Leaving = []*Group{s.drop(false), s.drop(false)}
		case surplus < 0 && len(gone) == 0 && len(e.New.Clusters) > len(e.Old.Clusters):
			// Earlier stages could not say which members the new etcd cluster has.
			for len(s.joining) > 0 {
				stage.Joining = append(stage.Joining, s.add())
			}
		case surplus < 0 && len(gone) == 0:
			stage.Joining = []*Group{s.add(), s.add()}
		case len(s.groups) == 1:
			return nil, errors.New("the only member cannot be swapped: grow to three members in one edit, and shrink to the new one in another")
		default:
			left := s.drop(true)
			stage.Leaving = []*Group{left}
			if again := named(s.joining, left.Name); again != nil {
				stage.Joining = []*Group{s.admit(again)}
			} else {
				stage.Joining = []*Group{s.add()}
			}
		}
		stage.groups = s.groups
		stages = append(stages, stage)
	}
	if len(stages) == 0 {
		stages = []Stage{{groups: s.groups}}
	}
	return stages, nil
}

// stager is an edit part of the way through. A group that is rebuilt under its
// own name must leave and join in one swap, so add and drop pass it over.
type stager struct{ groups, leaving, joining []*Group }

// drop takes out a group from the fullest zone.
func (s *stager) drop(swapping bool) *Group {
	zones := countZones(s.groups)
	unpaired := seq.Count(s.joining, func(g *Group) bool { return named(s.leaving, g.Name) == nil })
	left := best(s.leaving, func(g *Group) int {
		switch rebuilt := named(s.joining, g.Name) != nil; {
		case rebuilt && !swapping, !rebuilt && swapping && unpaired == 0:
			return math.MinInt
		case g.Missing:
			return math.MaxInt
		}
		return zones[g.Zone]
	})
	s.groups, s.leaving = without(s.groups, left), without(s.leaving, left)
	return left
}

// add brings in a group for the emptiest zone.
func (s *stager) add() *Group {
	zones := countZones(s.groups)
	return s.admit(best(s.joining, func(g *Group) int {
		if named(s.leaving, g.Name) != nil {
			return math.MinInt
		}
		return -zones[g.Zone]
	}))
}

func (s *stager) admit(g *Group) *Group {
	s.groups, s.joining = append(slices.Clone(s.groups), g), without(s.joining, g)
	return g
}

// best returns the first group with the highest score.
func best(groups []*Group, score func(*Group) int) *Group {
	winner := groups[0]
	for _, g := range groups[1:] {
		if score(g) > score(winner) {
			winner = g
		}
	}
	return winner
}

func named(groups []*Group, name string) *Group {
	return find(groups, func(g *Group) bool { return g.Name == name })
}

func without(groups []*Group, g *Group) []*Group {
	return slices.DeleteFunc(slices.Clone(groups), func(other *Group) bool { return other == g })
}
