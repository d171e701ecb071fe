//go:build e2e

package chaos

import (
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// A blow is a fault that has struck.
type blow struct {
	fault
	at time.Time
	// foreseeable is set if quorate had no step on its way, and so could have seen
	// the fault before its next.
	foreseeable bool
}

func (r *round) faults() []fault {
	faults := make([]fault, len(r.blows))
	for i, b := range r.blows {
		faults[i] = b.fault
	}
	return faults
}

// resetShows is how long etcd may take to report a link between followers as lost.
// They use it only for a heartbeat, every 1.7 s. One more may arrive, and the reader
// may then notice nothing until its timeout of 5 s. The rest is for a busy host.
const resetShows = 9 * time.Second

func (r *round) strikeStanding() {
	r.began = time.Now()
	for _, f := range r.standing {
		r.strike(f, true)
		r.totals.add("faults before a run: "+string(f.kind), 1)
	}
	if r.has(resetLink) {
		time.Sleep(resetShows)
	}
}

func (r *round) struckDuringRun(f fault) {
	r.t.Logf("during the run: %v", f)
	r.totals.add("faults during a run: "+string(f.kind), 1)
	if f.pause > lease {
		r.totals.add("pauses that outlasted the lease", 1)
	}
}

func (r *round) strike(f fault, foreseeable bool) {
	took := true
	switch {
	case f.kind == comeBack:
		sandboxtest.Check(r.t, r.cp.Main().Member(f.machine).Start())
	case f.stopsMachine():
		took = r.stopMachine(f)
	case f.harmsEtcd():
		r.partPeers(f)
	case f.hidesMachine():
		r.hide(f)
	default:
		r.closePeerPorts(f)
	}
	if took {
		r.blows = append(r.blows, blow{f, time.Now(), foreseeable})
	}
}

// stopMachine spares a member that has yet to start, or has been removed, and
// reports whether there was any other.
func (r *round) stopMachine(f fault) (took bool) {
	for _, c := range r.cp.Clusters {
		m := c.Member(f.machine)
		took = took || m.Running()
		switch {
		case f.kind == freeze && m.Freeze() == nil:
			r.frozen = append(r.frozen, m)
		case f.kind == kill && m.Running():
			r.killed = append(r.killed, m)
			fallthrough
		case f.kind == destroy:
			m.Kill()
		case f.kind == loseDisk:
			sandboxtest.Check(r.t, m.Wipe())
		}
	}
	return took
}

func (r *round) partPeers(f fault) {
	var routes []route
	for _, from := range r.cp.Machines() {
		for _, to := range r.cp.Machines() {
			if from != to && f.parts(from.Name, to.Name) && (f.kind != oneWay || from.Name == f.machine) {
				routes = append(routes, route{caller: from.Name, to: to})
			}
		}
	}
	how := drop
	if f.kind == resetLink {
		how = reset
	}
	r.firewall.block(how, routes...)
}

func (r *round) hide(f fault) {
	victim := r.cp.Machine(f.machine)
	switch f.kind {
	case unresolved:
		r.resolver.know(slices.DeleteFunc(r.cp.Machines(), func(m *sandbox.Machine) bool { return m == victim }))
	case slow, tooSlow:
		for _, c := range r.cp.Clusters {
			for _, port := range []int{c.ClientPort, c.PeerPort} {
				proxy := slowProxy(r.t, net.JoinHostPort(victim.Address, strconv.Itoa(port)), lateness[f.kind])
				r.firewall.divert(route{operator, victim, port}, proxy)
			}
		}
	case resetBoth:
		r.firewall.block(reset, route{caller: operator, to: victim})
	default:
		r.firewall.block(drop, route{caller: operator, to: victim})
	}
}

func (r *round) closePeerPorts(f fault) {
	var routes []route
	for _, c := range r.cp.Clusters {
		for _, m := range r.cp.Machines() {
			routes = append(routes, route{operator, m, c.PeerPort})
		}
	}
	how := drop
	if f.kind == prohibitPeerPorts {
		how = prohibit
	}
	r.firewall.block(how, routes...)
}

// pause stops quorate, and fails a machine meanwhile.
func (r *round) pause(quorate *run, f fault) {
	quorate.Signal(syscall.SIGSTOP)
	time.Sleep(100 * time.Millisecond) // for its last words to arrive
	// In the midst of a step, the signal may have fallen between quorate's last look
	// at the clock and its call, and nothing can mend that.
	foreseeable := f.kind == pauseAtPrint || !quorate.inStep()
	r.strike(fault{kind: f.meanwhile, machine: f.machine, pause: f.pause}, foreseeable)
	time.Sleep(f.pause)
	quorate.resume()
}

// heal also brings back members that were removed meanwhile, as a reboot would. It
// leaves peer ports closed to quorate, as many sites do, unless there is a dead
// member to prove dead.
func (r *round) heal() {
	r.firewall.heal()
	r.resolver.know(r.cp.Machines())
	if i := slices.IndexFunc(r.standing, fault.closesPeerPorts); i >= 0 && !r.has(destroy) {
		r.closePeerPorts(r.standing[i])
	}
	for _, m := range r.frozen {
		if err := m.Thaw(); err != nil && m.Running() {
			r.t.Fatal(err)
		}
	}
	for _, m := range r.killed {
		sandboxtest.Check(r.t, m.Start())
	}
}
