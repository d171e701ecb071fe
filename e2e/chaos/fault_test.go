//go:build e2e

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

type faultKind string

// Faults of a machine. Every fault but destroy and loseDisk is healed.
const (
	destroy  faultKind = "machine destroyed"
	kill     faultKind = "machine killed"
	freeze   faultKind = "machine frozen"
	loseDisk faultKind = "machine's disk lost"
	// comeBack starts a killed member on whatever data it has, behind a rebuild's back.
	comeBack faultKind = "machine came back"
)

// Faults between peers. Clients, quorate among them, still reach both ends.
const (
	isolate   faultKind = "machine cut off from all peers"
	cutLink   faultKind = "link dropping packets"
	resetLink faultKind = "link resetting connections"
	// oneWay silences the connections that a machine opens to another. etcd reads
	// a peer's messages from those, so it stops hearing a peer that still hears it.
	oneWay faultKind = "link working one way"
)

// Faults that hide a machine from quorate alone.
const (
	// A slow member's replies come within quorate's probe timeout, and those of one
	// that is tooSlow do not.
	slow       faultKind = "member's replies 1.2 s late"
	tooSlow    faultKind = "member's replies 3 s late"
	unresolved faultKind = "member's name unknown to quorate"
	dropBoth   faultKind = "both ports dropping quorate's packets"
	resetBoth  faultKind = "both ports refusing quorate"
)

// Faults of quorate, and of its view of every machine.
const (
	dropPeerPorts     faultKind = "peer ports dropping quorate's packets"
	prohibitPeerPorts faultKind = "peer ports prohibited to quorate"

	killQuorate faultKind = "quorate killed"
	// rival runs the same command a second time.
	rival faultKind = "second quorate started"
	// While quorate is paused, the fault's machine fails.
	pauseAnywhere faultKind = "quorate paused at random"
	pauseAtPrint  faultKind = "quorate paused as it prints"
)

var lateness = map[faultKind]time.Duration{slow: 1200 * time.Millisecond, tooSlow: 3 * time.Second}

// lease is how long quorate's lock outlives a holder that has stopped.
const lease = 10 * time.Second

type fault struct {
	kind faultKind
	// machine is the victim, if the fault has one, and other the far end of a link.
	machine, other string
	// A fault that strikes during a run waits for this many lines of progress and
	// steps begun, and then for delay.
	afterLines, afterSteps int
	delay                  time.Duration
	// A pause lasts this long, and begins with this failure of the machine.
	pause     time.Duration
	meanwhile faultKind
}

func (f fault) String() string {
	if f.pause > 0 {
		return fmt.Sprintf("%s for %v (%s: %s)", f.kind, f.pause, f.meanwhile, f.machine)
	}
	return strings.TrimRight(fmt.Sprint(f.kind, ": ", f.machine, " ", f.other), ": ")
}

func (f fault) is(kinds ...faultKind) bool { return slices.Contains(kinds, f.kind) }

func (f fault) stopsMachine() bool { return f.is(destroy, kill, freeze, loseDisk) }

func (f fault) hidesMachine() bool { return f.is(slow, tooSlow, unresolved, dropBoth, resetBoth) }

func (f fault) closesPeerPorts() bool { return f.is(dropPeerPorts, prohibitPeerPorts) }

// harmsEtcd reports whether the fault can bear on quorum.
func (f fault) harmsEtcd() bool { return f.stopsMachine() || f.is(isolate, cutLink, resetLink, oneWay) }

// parts reports whether the fault comes between two different machines.
func (f fault) parts(a, b string) bool {
	if f.stopsMachine() || f.kind == isolate {
		return f.machine == a || f.machine == b
	}
	return f.harmsEtcd() && (f.machine == a && f.other == b || f.machine == b && f.other == a)
}

// viable reports whether the voters have quorum under the faults, which takes one
// that is running and in touch with a majority.
func viable(voters []string, faults []fault) bool {
	return slices.ContainsFunc(voters, func(leader string) bool {
		votes := 0
		for _, voter := range voters {
			if !slices.ContainsFunc(faults, func(f fault) bool {
				return f.stopsMachine() && f.machine == voter || voter != leader && f.parts(leader, voter)
			}) {
				votes++
			}
		}
		return votes > len(voters)/2
	})
}
