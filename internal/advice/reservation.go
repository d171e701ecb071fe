package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/seq"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// Tenure is such as "reserved by root@cp-2 until 2030-01-01T01:00:00Z".
func Tenure(r membership.Reservation) string {
	text := "reserved by " + cmp.Or(r.Holder, "somebody")
	if r.Until.IsZero() {
		return text + ", in a record that this quorate does not understand"
	}
	return text + " until " + membership.FormatTime(r.Until)
}

// Ending is a sentence on what ends a reservation before its time.
func Ending(r membership.Reservation) string {
	if !r.EndsOnReturn() {
		return "It counts as down until then, or until it is released."
	}
	return "It counts as down until then, or until it is released, or its etcd has restarted and caught up."
}

// ReleaseAfterwards is what to do once a reserved machine's work is over.
func ReleaseAfterwards(v *membership.View, machine string) Remedy {
	return Remedy{"When the work is over", []string{adviser{v}.command("release", machine)}}
}

// awaitRelease is the way out when reservations stand in the way.
func (a adviser) awaitRelease(reserved []*membership.MemberState) Remedy {
	remedy := Remedy{Text: fmt.Sprintf("Wait until the work on %s is over", labels(reserved))}
	for _, m := range onlyReserved(reserved) {
		remedy.Commands = append(remedy.Commands, a.release(m.Reservations...)...)
	}
	if dead := seq.Filter(reserved, func(m *membership.MemberState) bool { return !m.Healthy() && m.ID != 0 }); len(remedy.Commands) > 0 {
		remedy.Text += ". If nobody is going to stop it"
	} else if len(dead) > 0 {
		remedy = Remedy{remedy.Text + ". If it will not return", []string{a.removal(dead...)}}
	}
	return remedy
}

// release returns the commands that end one machine's reservations. The drain guard would
// reserve a cordoned Node again.
func (a adviser) release(all ...membership.Reservation) (commands []string) {
	if slices.ContainsFunc(all, func(r membership.Reservation) bool { return r.Holder == planner.DrainHolder }) {
		commands = append(commands, shell.Command("kubectl", []string{"uncordon", all[0].Machine}, ""))
	}
	return append(commands, a.command("release", all[0].Machine))
}

// onlyReserved returns the members that would count but for a reservation.
func onlyReserved(members []*membership.MemberState) []*membership.MemberState {
	return seq.Filter(members, func(m *membership.MemberState) bool { return m.Reserved() && m.Healthy() })
}

// reservationFindings has one for each machine and holder, however many clusters agree.
func (a adviser) reservationFindings() (all []Finding) {
	var seen []string
	for _, c := range a.Clusters {
		for _, r := range c.Reservations {
			if slices.Contains(seen, r.Key) {
				continue
			}
			seen = append(seen, r.Key)
			f := finding(c, CodeReserved, Info, Remedy{"If nobody is going to stop it", a.release(r)},
				"%s is %s. %s", r.Machine, Tenure(r), strings.TrimSuffix(Ending(r), "."))
			f.Member, f.Machine = r.Member, r.Machine
			all = append(all, f)
		}
	}
	return all
}

// NotSpared completes "waiting for". It is empty if the claim can be granted, or if waiting
// would not help.
func NotSpared(v *membership.View, claim planner.Claim) string {
	refusal := claim.Obstacle(v)
	if refusal == nil {
		return ""
	}
	return fmt.Sprintf("%s to be spared (%s)", claim.Machine, Explain(v, refusal).Finding().Message)
}

// blameReservations rewords a refusal for too few healthy voters, if there are enough but
// some are reserved.
func (w wording) blameReservations() {
	if t := w.Before.Tally(); t.Healthy >= t.Quorum() && t.Reserved > 0 {
		reserved := onlyReserved(w.Before.Voters())
		w.refuse(CodeWouldLoseQuorum, "%s will lose quorum if %s stops as planned", w.cluster(), labels(reserved)).remedy(w.awaitRelease(reserved))
	}
}
