package membership

import "strings"

// A HostRef is one cluster's etcd on one machine.
type HostRef struct {
	Machine *Machine
	Cluster string
}

// HostReport is a machine's answer about one etcd.
type HostReport struct {
	Host
	// Problem says why there is no answer.
	Problem string
}

// HostReports holds the answers so far, by machine and then by cluster. A machine is
// asked only once a decision needs it.
type HostReports map[string]map[string]HostReport

// Get returns the report on that etcd, if it has been asked for.
func (r HostReports) Get(ref HostRef) (report HostReport, asked bool) {
	report, asked = r[strings.ToLower(ref.Machine.Name)][ref.Cluster]
	return report, asked
}

// Set records a report.
func (r HostReports) Set(ref HostRef, report HostReport) {
	name := strings.ToLower(ref.Machine.Name)
	if r[name] == nil {
		r[name] = map[string]HostReport{}
	}
	r[name][ref.Cluster] = report
}

// Forget has a machine asked again.
func (r HostReports) Forget(machine *Machine) { delete(r, strings.ToLower(machine.Name)) }

// Site is the group's machine. Without one, it is where its members say that they are.
func (g *Group) Site() *Machine {
	if g.Machine != nil {
		return g.Machine
	}
	return &Machine{Name: g.Name(), Addresses: []string{g.Members[0].PeerHost()}}
}

// Site is this machine, where its settings say that it is.
func (s Self) Site() *Machine {
	machine := &Machine{Name: s.Name, Addresses: []string{"localhost"}}
	if len(s.PeerURLs) > 0 {
		machine.Addresses[0] = ParseAddress(s.PeerURLs[0]).Host
	}
	return machine
}

// Process tells one run of a member's etcd from the next. It is when the process
// started, by its own host's clock, and so can only be compared for equality.
type Process float64

// ProcessReport is a member's word on its process.
type ProcessReport struct {
	Member MemberID
	// Process is zero if Problem says why the member could not be asked.
	Process Process
	Problem string
	// Inconclusive is set if the reply was only late.
	Inconclusive bool
}

// ProcessReport is zero unless the member was asked in this round.
func (m *MemberState) ProcessReport() ProcessReport {
	for _, r := range m.Cluster.Observation.Testimony.Processes {
		if r.Member == m.ID {
			return r
		}
	}
	return ProcessReport{}
}
