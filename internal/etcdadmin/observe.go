package etcdadmin

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// A round is one Observe in progress. Each probe starts the moment that its URL
// is known, so any number of silent members cost one timeout together.
type round struct {
	*Cluster
	spec  membership.ClusterSpec
	seeds []string // the endpoints, then the machines

	// updates carries the probes' results to the goroutine that owns the rest.
	updates   chan func()
	probes    sync.WaitGroup
	clients   map[string]*progress[membership.Answer]
	ports     map[string]*progress[membership.PeerAnswer]
	listeners map[string]*peerConnect
	began     time.Time
	// impatient is set once members have been slow enough to try their peer ports.
	impatient bool
}

type progress[T any] struct {
	answer T
	done   bool
}

// Observe probes the endpoints, every machine's address and every member. What
// it returns once ctx has ended is incomplete, and must not be used.
func (c *Cluster) Observe(ctx context.Context, spec membership.ClusterSpec, machines []membership.Machine, scope membership.Scope) membership.Observation {
	obs := membership.Observation{Cluster: spec.Name, At: time.Now(), ClientCertificate: c.clientCertificate()}
	r := &round{
		Cluster: c, spec: spec, seeds: slices.Clone(c.cfg.Endpoints), updates: make(chan func()), began: obs.At,
		clients: map[string]*progress[membership.Answer]{}, ports: map[string]*progress[membership.PeerAnswer]{},
		listeners: map[string]*peerConnect{},
	}
	for i := range machines {
		if url := spec.ClientURL(&machines[i]); url != "" {
			r.seeds = append(r.seeds, url)
		}
	}

	c.roundTime = 0

	probeCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	slow, halfway := time.NewTimer(c.cfg.ProbeTimeout/16), time.NewTimer(c.cfg.ProbeTimeout/2)
	defer slow.Stop()
	defer halfway.Stop()
	for ctx.Err() == nil && r.advance(probeCtx) {
		if scope == membership.PeerPorts {
			r.connectToPeers(ctx, probeCtx.Done())
		}
		select {
		case update := <-r.updates:
			update()
		case <-slow.C:
			r.impatient = true
		case <-halfway.C:
			r.primeWitness(probeCtx)
		case <-ctx.Done():
		}
	}
	cancel()
	r.dropSilentPeers()
	r.probes.Wait()

	r.collect(&obs)
	r.remember()
	return obs
}

// advance starts the probes that have become necessary, and reports whether any
// that matters is still running.
func (r *round) advance(ctx context.Context) (waiting bool) {
	members, proved := r.members()
	for _, url := range r.clientURLs(members, proved) {
		p := r.probeClient(ctx, url)
		waiting = waiting || !p.done && !r.departed(p.answer)
	}
	for _, url := range r.peerURLs(members) {
		waiting = !r.probePort(ctx, url).done || waiting
	}
	return waiting
}

// members returns every member that a linearizable list names, or if there is no
// such list yet, that any list does.
func (r *round) members() (members []membership.Member, proved bool) {
	rumoured := slices.Clone(r.cfg.Members)
	for _, url := range slices.Sorted(maps.Keys(r.clients)) {
		if a := r.clients[url].answer; a.Linearizable {
			members = append(members, a.Members...)
		} else {
			rumoured = append(rumoured, a.Members...)
		}
	}
	if len(members) > 0 && r.oneCluster() {
		return members, true
	}
	for _, url := range slices.Sorted(maps.Keys(r.ports)) {
		rumoured = append(rumoured, r.ports[url].answer.Members...)
	}
	return append(members, rumoured...), false
}

func (r *round) oneCluster() bool {
	seen := map[membership.ClusterID]bool{}
	for _, p := range r.clients {
		if p.answer.Reach == membership.Answered {
			seen[p.answer.ClusterID] = true
		}
	}
	return len(seen) == 1
}

// departed reports whether an unfinished answer is from a member that its own
// cluster no longer lists. Such a member hangs until it exits. A member that is alone
// has a say only on its last partner: it may have started again under the same IDs.
func (r *round) departed(a membership.Answer) bool {
	lists := func(by, of membership.Answer) bool {
		return slices.ContainsFunc(by.Members, func(m membership.Member) bool { return m.ID == of.MemberID })
	}
	for _, p := range r.clients {
		if b := p.answer; b.Linearizable && b.ClusterID == a.ClusterID && (len(b.Members) > 1 || len(a.Members) < 3 && lists(a, b)) {
			return !lists(b, a)
		}
	}
	return false
}

func (r *round) clientURLs(members []membership.Member, proved bool) []string {
	urls := slices.Clone(r.seeds)
	for _, m := range members {
		urls = append(urls, r.cfg.ClientURLs(m)...)
	}
	if !proved {
		urls = append(urls, r.remembered...)
	}
	return unique(urls)
}

// peerURLs returns those of the members that have failed, or are slow, to answer.
// It guesses one for a client URL that shows some life and is no listed member's.
func (r *round) peerURLs(members []membership.Member) []string {
	answered := map[membership.MemberID]bool{}
	var urls []string
	for url, p := range r.clients {
		answered[p.answer.MemberID] = true
		listed := slices.ContainsFunc(members, func(m membership.Member) bool { return slices.Contains(r.cfg.ClientURLs(m), url) })
		switch reach := p.answer.Reach; {
		case listed, membership.IsUnixSocket(url), !p.done && !r.impatient:
		case reach == membership.Mute, reach == membership.Leaderless,
			len(members) == 0 && slices.Contains([]membership.Reach{"", membership.Slow, membership.HungUp, membership.Answered}, reach):
			urls = append(urls, guessPeerURL(url, r.spec.PeerPort))
		}
	}
	for _, m := range members {
		running := slices.ContainsFunc(r.cfg.ClientURLs(m), func(url string) bool { return !r.clients[url].done })
		if !answered[m.ID] && (r.impatient || !running) {
			urls = append(urls, m.PeerURLs...)
		}
	}
	return unique(urls)
}

// primeWitness takes a first reading from the leader while the round waits for a
// silent member, so that the quiet spell is long and costs no more time.
func (r *round) primeWitness(ctx context.Context) {
	for url, p := range r.clients {
		if a := p.answer; a.Linearizable && a.Status.Leader == a.MemberID {
			l, leader := r.conn(url), membership.Respondent{ID: a.MemberID, URL: url, Term: a.Status.Term}
			r.probes.Go(func() { _ = r.witness.take(ctx, l, leader) }) // the inquiry will try again
			return
		}
	}
}

// guessPeerURL takes the peer port, if it is not known, to follow the client port.
func guessPeerURL(clientURL string, peerPort int) string {
	u, err := url.Parse(clientURL)
	if err != nil {
		return clientURL
	}
	port, _ := strconv.Atoi(u.Port()) // a wrong guess only fails to connect
	return u.Scheme + "://" + net.JoinHostPort(u.Hostname(), strconv.Itoa(cmp.Or(peerPort, port+1)))
}

func (r *round) probeClient(ctx context.Context, url string) *progress[membership.Answer] {
	if p := r.clients[url]; p != nil {
		return p
	}
	p, l := &progress[membership.Answer]{}, r.conn(url)
	r.clients[url] = p
	r.probes.Go(func() {
		a := l.cache.run(ctx, r.Cluster, func(probeCtx context.Context, progress func()) (membership.Answer, bool) {
			a := l.probe(probeCtx, progress, func(early membership.Answer) {
				r.post(ctx, func() {
					if !p.done {
						p.answer = early
					}
				})
			})
			return a, a.Linearizable || a.Status.Learner
		})
		r.post(ctx, func() {
			if p.answer, p.done = a, true; a.Linearizable && r.roundTime == 0 {
				r.roundTime = time.Since(r.began)
			}
		})
	})
	return p
}

func (r *round) probePort(ctx context.Context, url string) *progress[membership.PeerAnswer] {
	if p := r.ports[url]; p != nil {
		return p
	}
	p := &progress[membership.PeerAnswer]{}
	v := cmp.Or(r.peers[url], &probeCache[membership.PeerAnswer]{})
	r.ports[url], r.peers[url] = p, v
	r.probes.Go(func() {
		a := v.run(ctx, r.Cluster, func(ctx context.Context, progress func()) (membership.PeerAnswer, bool) {
			return r.probePeer(ctx, url, progress), false
		})
		r.post(ctx, func() { p.answer, p.done = a, true })
	})
	return p
}

// post hands an update to the round, unless the round is over.
func (r *round) post(ctx context.Context, update func()) {
	select {
	case r.updates <- update:
	case <-ctx.Done():
	}
}

func (r *round) collect(obs *membership.Observation) {
	members, proved := r.members()
	for _, url := range r.clientURLs(members, proved) {
		p := r.clients[url]
		if p == nil || p.answer.Reach == "" {
			continue
		}
		a := p.answer
		a.Endpoint = slices.Contains(r.cfg.Endpoints, url)
		// Every member may advertise the same socket, each on its own host.
		ours := a.Endpoint && membership.IsUnixSocket(url)
		for _, m := range members {
			if !ours && slices.Contains(r.cfg.ClientURLs(m), url) && !slices.Contains(a.For, m.ID) {
				a.For = append(a.For, m.ID)
			}
		}
		obs.Answers = append(obs.Answers, a)
	}
	for _, url := range slices.Sorted(maps.Keys(r.ports)) {
		if p := r.ports[url]; p.done {
			obs.PeerAnswers = append(obs.PeerAnswers, p.answer)
		}
	}
	for _, url := range slices.Sorted(maps.Keys(r.listeners)) {
		obs.Listeners = append(obs.Listeners, r.listeners[url].found)
	}
}

// remember keeps the members' URLs for the next round, and drops the connections
// that this one had no use for.
func (r *round) remember() {
	if members, proved := r.members(); proved {
		r.remembered, r.lastListed = nil, members
		for _, m := range members {
			r.remembered = append(r.remembered, r.cfg.ClientURLs(m)...)
		}
		r.remembered = unique(r.remembered)
	}
	for url, l := range r.conns {
		if r.clients[url] == nil {
			l.close()
			delete(r.conns, url)
		}
	}
	for url, v := range r.peers {
		if r.ports[url] == nil {
			v.end()
			delete(r.peers, url)
		}
	}
}

// unique drops repeats and keeps the order.
func unique(urls []string) []string {
	var kept []string
	for _, url := range urls {
		if !slices.Contains(kept, url) {
			kept = append(kept, url)
		}
	}
	return kept
}
