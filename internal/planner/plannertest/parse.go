package plannertest

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/planner"
)

// Epoch is when a [World] is observed, unless its inventory says "at".
var Epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// World is a control plane: an inventory, and a model of each of its clusters.
type World struct {
	Inventory membership.Inventory
	// Clusters are by name.
	Clusters map[string]*Etcd

	at          time.Time
	certificate membership.Certificate
	// hosts change what each machine's etcd is like.
	hosts []func(*Etcd, string)
}

// Observe returns one round's observations, in the inventory's order.
func (w *World) Observe() []membership.Observation {
	var all []membership.Observation
	for _, spec := range w.Inventory.Clusters {
		obs := w.Clusters[spec.Name].Observe(spec, w.Inventory.Machines, membership.PeerPorts)
		obs.At, obs.ClientCertificate = w.at, w.certificate
		all = append(all, obs)
	}
	return all
}

// Look is one round for a question.
func (w *World) Look(question membership.Question) *membership.View {
	return w.Ask(w.Observe(), question)
}

// Ask completes a round's observations with the testimony that a question needs.
func (w *World) Ask(observations []membership.Observation, question membership.Question) *membership.View {
	var clusters []*Etcd
	for _, spec := range w.Inventory.Clusters {
		clusters = append(clusters, w.Clusters[spec.Name])
	}
	return Look(w.Inventory, clusters, observations, question)
}

// Parse reads a world from "inventory" and "cluster" lines, which are described
// in internal/planner/testdata/README.md.
func Parse(t testing.TB, lines ...string) *World {
	t.Helper()
	w := &World{Clusters: map[string]*Etcd{}, at: Epoch}
	for _, line := range lines {
		head, list, _ := strings.Cut(line, ": ")
		var items []*Words
		for item := range strings.SplitSeq(list, ",") {
			if strings.TrimSpace(item) != "" {
				items = append(items, SplitWords(t, item))
			}
		}
		words := SplitWords(t, head)
		switch kind := words.Next(); kind {
		case "inventory":
			w.parseInventory(words, items)
		case "cluster":
			w.parseCluster(words, items)
		default:
			t.Fatalf("%q is neither inventory nor cluster", kind)
		}
		for _, parsed := range append(items, words) {
			parsed.End()
		}
	}
	return w
}

func (w *World) parseInventory(head *Words, machines []*Words) {
	inv := &w.Inventory
	for _, source := range []membership.Source{membership.Declared, membership.Observed} {
		if head.Flag(string(source)) {
			inv.Source = source
		}
	}
	head.Flag("none")
	inv.Platform = membership.Platform{
		QuorateAdds: head.Flag("adds"), StartHook: head.Flag("start-hook"), StopHook: head.Flag("stop-hook"),
		OwnsLearners: head.Flag("owns-learners"), EvictsSurplus: head.Flag("evicts-surplus"),
	}
	inv.Platform.HooksKeepData, inv.Platform.OwnsEtcd = head.Flag("keeps-data"), head.Flag("owns-etcd")
	if head.Flag("hosts") {
		inv.Hosts = membership.HostReports{}
	}
	if head.Flag("api-down") {
		inv.Unseen = []string{"The API server does not answer"}
	}
	inv.Invocation.Flags = head.Value("flags")
	w.at, w.certificate = Epoch.Add(head.Duration("at")), head.certificate("expires", "client.crt")

	for _, words := range machines {
		m := membership.Machine{Name: words.Next(), Zone: words.Value("zone"), Aliases: strings.Fields(words.Value("alias"))}
		if host := words.host(m.Name); host != "none" {
			m.Addresses = []string{host}
		}
		if m.Cordoned = words.Flag("cordoned"); words.Flag("leaving") {
			m.State, m.LeavingSince = membership.Leaving, Epoch.Add(-words.Duration("for"))
		}
		if hook := membership.HookState(words.Value("hook")); hook != "" {
			m.Deletion = &membership.Deletion{ProviderHook: words.Flag("provider"), ProviderDiscounts: words.Flag("discounts"), Nameless: words.Flag("nameless")}
			if hook != "none" {
				m.Deletion.Hook = hook
			}
			if words.Flag("draining") {
				m.State = membership.Present
			}
		}
		m.Members = map[string]membership.MemberSpec{"main": {
			MemberName: words.Value("member"), PeerURL: words.Value("peer"),
			AgentRunning: words.Flag("agent"), Unidentified: words.Flag("unidentified"),
		}}
		inv.Machines, w.hosts = append(inv.Machines, m), append(w.hosts, parseHost(words))
	}
}

func (w *World) parseCluster(head *Words, members []*Words) {
	nth := len(w.Clusters)
	spec := membership.ClusterSpec{
		Name: head.Next(), ID: membership.ClusterID(head.Hex("expect")), ClientScheme: "https", ClientPort: 2379 + 10*nth,
		Naming: membership.Naming{Prefix: head.Value("prefix"), Suffix: head.Value("suffix"), HexSuffix: head.Flag("hex-suffix"), ByAddress: head.Flag("by-address")},
	}
	e := &Etcd{
		ID:      membership.ClusterID(cmp.Or(head.Hex("id"), 0xc0ffee0+uint64(nth))),
		Version: cmp.Or(head.Value("version"), "3.7.4"), Committed: 50000,
	}
	e.NoMetrics, e.NoReads, e.LockHolder = head.Flag("no-metrics"), head.Flag("no-reads"), head.Value("locked")
	e.StrictAdd, e.Quota = e.Version == "3.5.21", head.megabytes("quota")
	e.Forbidden = head.Flag("forbidden")
	if machine := head.Value("reserved"); machine != "" {
		e.Reserve(machine, 0)
	}
	if machine := head.Value("drained"); machine != "" {
		r := e.Reserve(machine, 0)
		r.Key, r.Holder = machine+"/"+planner.DrainHolder, planner.DrainHolder
	}
	if departed := head.Hex("nospace"); departed != 0 {
		e.Alarms = append(e.Alarms, membership.Alarm{Type: membership.NoSpace, Member: membership.MemberID(departed)})
	}
	for _, words := range members {
		e.parseMember(words, spec, uint64(0xa0+0x10*nth))
	}
	e.Elect()
	e.Furnish(spec, w.Inventory.Machines)
	for i, change := range w.hosts {
		change(e, w.Inventory.Machines[i].Name)
	}
	if departed := head.Value("corrupt"); departed != "" {
		e.Alarms = append(e.Alarms, membership.Alarm{Type: membership.Corruption, Member: membership.MemberID(number(departed))})
	}
	w.Inventory.Clusters, w.Clusters[spec.Name] = append(w.Inventory.Clusters, spec), e
}

func (e *Etcd) parseMember(words *Words, spec membership.ClusterSpec, firstID uint64) {
	machine := words.Next()
	url := func(host string, port int) string { return "https://" + net.JoinHostPort(host, strconv.Itoa(port)) }
	host := words.host(machine)
	m := Member{Condition: Up, Lag: uint64(words.Int("lag")), Member: membership.Member{
		ID:         membership.MemberID(cmp.Or(words.Hex("id"), firstID+uint64(number(machine)))),
		Name:       cmp.Or(words.Value("name"), spec.Naming.MemberName(machine)),
		Learner:    words.Flag("learner"),
		ClientURLs: []string{url(host, spec.ClientPort)},
		PeerURLs:   []string{cmp.Or(words.Value("peer"), url(host, spec.ClientPort+1))},
	}}
	m.Certificate, m.Leaderless = words.certificate("expires", "CN="+machine), words.Flag("leaderless")
	m.PeerCertificate, m.Deaf = words.certificate("peer-expires", "CN="+machine+"-peer"), words.Flag("deaf")
	m.PeerPort, m.Missing = Firewall(words.Value("peer-port")), int64(words.Int("missing"))
	m.Live, m.History, m.Unused = words.megabytes("live"), words.megabytes("history"), words.megabytes("unused")
	if also := words.Value("listens-on"); also != "" {
		m.ListensAt, m.Misnamed = url(also, spec.ClientPort+1), words.Flag("misnamed")
	}
	m.Wiped, m.Founder = words.Flag("wiped"), words.Flag("founder")
	for other := range strings.FieldsFuncSeq(words.Value("cut"), func(r rune) bool { return r == '+' }) {
		m.Cut = append(m.Cut, membership.MemberID(firstID+uint64(number(other))))
	}
	if words.Flag("localhost") {
		m.ClientURLs = append(m.ClientURLs, url("127.0.0.1", spec.ClientPort))
	}
	for _, c := range []Condition{Up, Down, Frozen, Isolated, Unstarted, Starting, Restarted, BadTLS, Walled, Hidden, Slow, Unresolved, Reborn} {
		if words.Flag(string(c)) {
			m.Condition = c
		}
	}
	if also := words.Value("also-at"); also != "" {
		m.AlsoAt = []string{url(also, spec.ClientPort)}
	}
	m.Runs = words.Int("runs")
	switch how := words.Value("reserved"); how {
	case "":
	case "running":
		e.Reserve(machine, m.ID).Process = 1
	case "down":
		e.Reserve(machine, m.ID).WasDown = true
	case "until-released":
		e.Reserve(machine, m.ID)
	case "before-recovery":
		e.Reserve(machine, m.ID).Cluster++
	case "drained":
		e.Reserve(machine, m.ID).Holder = planner.DrainHolder
	case "drained-before-recovery":
		r := e.Reserve(machine, m.ID)
		r.Holder, r.Cluster = planner.DrainHolder, e.ID+1
	default:
		words.t.Fatalf("unknown reservation %q", how)
	}
	if words.Flag("leader") {
		e.Leader = m.ID
	}
	for _, alarm := range []membership.AlarmType{membership.Corruption, membership.NoSpace} {
		if words.Flag(strings.ToLower(string(alarm))) {
			e.Alarms = append(e.Alarms, membership.Alarm{Type: alarm, Member: m.ID})
		}
	}
	if e.Member(m.ID) != nil {
		words.t.Fatalf("two members have ID %s; give one an id=", m.ID)
	}
	e.Members = append(e.Members, m)
}

// number is the one that a name ends in.
func number(name string) int {
	n, _ := strconv.Atoi(name[len(strings.TrimRight(name, "0123456789")):]) // none is zero
	return n
}

// Words is a line of a scenario. Each method consumes what it reads.
type Words struct {
	t    testing.TB
	left []string
}

// SplitWords splits a line at its spaces.
func SplitWords(t testing.TB, line string) *Words { return &Words{t, strings.Fields(line)} }

// Next returns the first word.
func (w *Words) Next() string {
	if len(w.left) == 0 {
		w.t.Fatal("a word is missing")
	}
	word := w.left[0]
	w.left = w.left[1:]
	return word
}

// Rest returns every word that is left.
func (w *Words) Rest() []string {
	rest := w.left
	w.left = nil
	return rest
}

// End fails the test if a word was not understood.
func (w *Words) End() {
	if len(w.left) > 0 {
		w.t.Fatalf("unknown words %q", w.left)
	}
}

// Flag reports whether the word is there.
func (w *Words) Flag(word string) bool {
	before := len(w.left)
	w.left = slices.DeleteFunc(w.left, func(s string) bool { return s == word })
	return len(w.left) < before
}

// Value returns the value of key=value, or nothing.
func (w *Words) Value(key string) string {
	for i, word := range w.left {
		if value, ok := strings.CutPrefix(word, key+"="); ok {
			w.left = slices.Delete(w.left, i, i+1)
			return value
		}
	}
	return ""
}

// Int returns a decimal value, or zero.
func (w *Words) Int(key string) int { return parseValue(w, key, strconv.Atoi) }

// Hex returns a hexadecimal value, or zero.
func (w *Words) Hex(key string) uint64 {
	return parseValue(w, key, func(s string) (uint64, error) { return strconv.ParseUint(s, 16, 64) })
}

// Duration returns a value such as 5m, or zero.
func (w *Words) Duration(key string) time.Duration { return parseValue(w, key, time.ParseDuration) }

func parseValue[T any](w *Words, key string, parse func(string) (T, error)) T {
	value, err := parse(cmp.Or(w.Value(key), "0"))
	if err != nil {
		w.t.Fatalf("%s: %v", key, err)
	}
	return value
}

func (w *Words) megabytes(key string) int64 { return int64(w.Int(key)) * 1e6 }

func (w *Words) host(name string) string {
	return cmp.Or(w.Value("host"), fmt.Sprint("192.0.2.", number(name)))
}

func (w *Words) certificate(key, name string) membership.Certificate {
	if left := w.Duration(key); left != 0 {
		return membership.Certificate{Name: name, NotAfter: Epoch.Add(left)}
	}
	return membership.Certificate{}
}
