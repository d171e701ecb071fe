// Package history is the format of the records that say who changed what, when and why.
package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
)

// version changes only if a field changes its meaning. New fields may come without it.
const version = 1

// Actor is who takes steps. It has no command line, which could hold a password.
type Actor struct {
	// Command is such as "quorate apply".
	Command string `json:"command"`
	User    string `json:"user"`
	Host    string `json:"host"`
}

// Record is one step that was taken, or that failed.
type Record struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Actor
	Cluster string              `json:"cluster"`
	Action  planner.Action      `json:"action"`
	Member  membership.MemberID `json:"member"`
	Name    string              `json:"name"`
	Machine string              `json:"machine"`
	Reason  string              `json:"reason"`
	State   reconcile.State     `json:"state"`
}

// Encode returns the record of a step that has just ended.
func (a Actor) Encode(step reconcile.Record) []byte {
	r := Record{Cluster: step.Cluster, Action: step.Action, Member: step.Member, Name: step.Name, Reason: advice.Reason(step.Step), State: step.State}
	if i := slices.IndexFunc(step.Resting, func(m *membership.MemberState) bool { return m.Ref().Cluster == step.Cluster }); i >= 0 {
		r.Member = step.Resting[i].ID
	}
	if step.Machine != nil {
		r.Machine = step.Machine.Name
	}
	return a.Sign(r)
}

// Sign completes the record of what has just ended, and returns it as it is stored.
func (a Actor) Sign(r Record) []byte {
	r.Version, r.Time, r.Actor = version, time.Now().UTC(), a
	data, _ := json.Marshal(r) // none of its fields can fail
	return data
}

// Decode reads a stored record.
func Decode(data []byte) (r Record, err error) {
	if err = json.Unmarshal(data, &r); r.Version != version && r.Version != 0 {
		return Record{}, fmt.Errorf("it has version %d, and this quorate knows only %d", r.Version, version)
	} else if err != nil || r.Version == 0 {
		return Record{}, errors.New("it is not a record of quorate's")
	}
	return r, nil
}
