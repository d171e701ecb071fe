package render

import (
	"encoding/json"
	"io"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
	"github.com/quorate-etcd/quorate/internal/reconcile"
	"github.com/quorate-etcd/quorate/internal/recovery"
)

// Report is what a command has to say to a program. Its JSON is a promise: fields
// may be added, and none renamed or dropped.
type Report struct {
	Outcome advice.Outcome
	Error   string
	View    *membership.View
	// Findings are those of a command that has no View.
	Findings []advice.Finding
	Steps    []reconcile.Record
	// RebuildSteps follow Steps.
	RebuildSteps []recovery.StepRecord
	// Refusals and Warnings are those of the plan or the check.
	Refusals advice.Refusals
	Warnings []advice.Finding
	// Notes are sentences for people, such as what was detected.
	Notes []string
	// Result is a command's own, for those that yield more than the rest holds.
	Result any
}

type reportJSON struct {
	APIVersion string         `json:"apiVersion"`
	Outcome    advice.Outcome `json:"outcome"`
	Error      string         `json:"error"`
	Clusters   []clusterJSON  `json:"clusters"`
	Findings   []findingJSON  `json:"findings"`
	Steps      []stepJSON     `json:"steps"`
	Refusals   []findingJSON  `json:"refusals"`
	Warnings   []findingJSON  `json:"warnings"`
	Notes      []string       `json:"notes"`
	Result     any            `json:"result,omitempty"`
}

type tallyJSON struct {
	Voters         int `json:"voters"`
	HealthyVoters  int `json:"healthyVoters"`
	FaultTolerance int `json:"faultTolerance"`
}

type clusterJSON struct {
	Name   string               `json:"name"`
	ID     membership.ClusterID `json:"id"`
	Quorum bool                 `json:"quorum"`
	tallyJSON
	Members      []memberJSON      `json:"members"`
	Certificates []certificateJSON `json:"certificates"`
	Reservations []ReservationJSON `json:"reservations"`
}

// ReservationJSON is a reservation in one cluster.
type ReservationJSON struct {
	Cluster string              `json:"cluster"`
	Machine string              `json:"machine"`
	Member  membership.MemberID `json:"member"`
	Holder  string              `json:"holder"`
	// Until is empty if it is not known.
	Until         string `json:"until"`
	UntilReleased bool   `json:"untilReleased"`
}

// Reservation returns the JSON of a cluster's reservation.
func Reservation(c *membership.Cluster, r membership.Reservation) ReservationJSON {
	doc := ReservationJSON{Cluster: c.Spec.Name, Machine: r.Machine, Member: r.Member, Holder: r.Holder, UntilReleased: !r.EndsOnReturn()}
	if !r.Until.IsZero() {
		doc.Until = membership.FormatTime(r.Until)
	}
	return doc
}

type certificateJSON struct {
	Use       membership.CertificateUse `json:"use"`
	Member    membership.MemberID       `json:"member"`
	Name      string                    `json:"name"`
	NotBefore string                    `json:"notBefore"`
	NotAfter  string                    `json:"notAfter"`
}

type memberJSON struct {
	ID          membership.MemberID `json:"id"`
	Name        string              `json:"name"`
	Learner     bool                `json:"learner"`
	Leader      bool                `json:"leader"`
	Health      membership.Health   `json:"health"`
	Detail      string              `json:"detail"`
	Reserved    bool                `json:"reserved"`
	Machine     string              `json:"machine"`
	Zone        string              `json:"zone"`
	PeerURLs    []string            `json:"peerURLs"`
	ClientURLs  []string            `json:"clientURLs"`
	Lag         uint64              `json:"lag"`
	Version     string              `json:"version"`
	DBSize      int64               `json:"dbSize"`
	DBSizeInUse int64               `json:"dbSizeInUse"`
	DBSizeQuota int64               `json:"dbSizeQuota"`
}

type findingJSON struct {
	Code     advice.Code         `json:"code"`
	Severity advice.Severity     `json:"severity,omitempty"`
	Cluster  string              `json:"cluster"`
	Member   membership.MemberID `json:"member"`
	Machine  string              `json:"machine"`
	Message  string              `json:"message"`
	Remedy   string              `json:"remedy"`
	Commands []string            `json:"commands"`
}

type stepJSON struct {
	Action       planner.Action      `json:"action"`
	Cluster      string              `json:"cluster"`
	Member       membership.MemberID `json:"member"`
	Name         string              `json:"name"`
	Machine      string              `json:"machine"`
	Zone         string              `json:"zone"`
	Reason       string              `json:"reason"`
	State        reconcile.State     `json:"state"`
	After        tallyJSON           `json:"after"`
	FragileZones []string            `json:"fragileZones"`
	Settings     map[string]string   `json:"settings,omitempty"`
	MovedTo      string              `json:"movedTo,omitempty"`
}

// WriteJSON writes the report as one document. No list in it is ever null.
func (r *Report) WriteJSON(w io.Writer) error {
	doc := reportJSON{
		APIVersion: "quorate/v1", Outcome: r.Outcome, Error: r.Error, Notes: orEmpty(r.Notes), Result: r.Result,
		Clusters: []clusterJSON{}, Findings: each(r.Findings, findingToJSON),
		Steps: append(each(r.Steps, stepToJSON), rebuildStepsToJSON(r.RebuildSteps)...), Warnings: each(r.Warnings, findingToJSON),
		Refusals: each(r.Refusals, func(refusal *advice.Refusal) findingJSON {
			f := findingToJSON(refusal.Finding())
			f.Severity = ""
			return f
		}),
	}
	if r.View != nil {
		doc.Clusters = each(r.View.Clusters, clusterToJSON)
		doc.Findings = each(advice.Findings(r.View), findingToJSON)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(doc)
}

func tallyToJSON(t membership.Tally) tallyJSON { return tallyJSON{t.Voters, t.Healthy, t.Tolerance()} }

func clusterToJSON(c *membership.Cluster) clusterJSON {
	return clusterJSON{
		Name: c.Spec.Name, ID: c.ID, Quorum: c.QuorumState == membership.HasQuorum, tallyJSON: tallyToJSON(c.Tally()),
		Certificates: each(c.Certificates(), func(cert membership.UsedCertificate) certificateJSON {
			return certificateJSON{cert.Use, cert.Member, cert.Name, membership.FormatTime(cert.NotBefore), membership.FormatTime(cert.NotAfter)}
		}),
		Reservations: each(c.Reservations, func(r membership.Reservation) ReservationJSON { return Reservation(c, r) }),
		Members: each(c.Members, func(m *membership.MemberState) memberJSON {
			member := memberJSON{
				ID: m.ID, Name: m.Name, Learner: m.Learner, Leader: m == c.Leader, Health: m.Health, Detail: m.Detail, Reserved: m.Reserved(),
				Zone: m.Zone(), PeerURLs: orEmpty(m.PeerURLs), ClientURLs: orEmpty(m.ClientURLs),
				Lag: m.Lag, Version: m.Status.Version, DBSize: m.Status.DBSize, DBSizeInUse: m.Status.DBSizeInUse, DBSizeQuota: m.Status.Quota,
			}
			if m.Machine != nil {
				member.Machine = m.Machine.Name
			}
			return member
		}),
	}
}

func findingToJSON(f advice.Finding) findingJSON {
	return findingJSON{f.Code, f.Severity, f.Cluster, f.Member, f.Machine, f.Message, f.Remedy.String(), orEmpty(f.Remedy.Commands)}
}

func stepToJSON(r reconcile.Record) stepJSON {
	step := stepJSON{
		Action: r.Action, Cluster: r.Cluster, Member: r.Member, Name: r.Name, Reason: advice.Reason(r.Step),
		State: r.State, After: tallyToJSON(r.After), FragileZones: orEmpty(r.FragileZones), MovedTo: r.MovedTo,
	}
	if r.Machine != nil {
		step.Machine, step.Zone = r.Machine.Name, r.Machine.Zone
	}
	if r.Settings != nil {
		step.Settings = Variables(r.Settings.List())
	}
	return step
}

// Variables returns settings by their names in etcd's environment.
func Variables(settings []membership.Setting) map[string]string {
	variables := map[string]string{}
	for _, s := range settings {
		variables[s.Variable()] = s.Value
	}
	return variables
}

func each[T, J any](items []T, convert func(T) J) []J {
	converted := make([]J, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func orEmpty(texts []string) []string { return append([]string{}, texts...) }
