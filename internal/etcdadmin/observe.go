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
	updates chan func()
	probes  sync.WaitGroup
	clients map[string]*progress[membership.Answer]
	ports   map[string]*progress[membership.PeerAnswer]
	// impatient is set once members have been slow enough to try their peer ports.
	impatient bool
}

type progress[T any] struct {
	answer T
	done   bool
}

// Observe probes the endpoints, every machine's address and every member. What
// it returns once ctx has ended is incomplete, and must not be used.
func (c *Cluster) Observe(ctx context.Context, spec membership.ClusterSpec, machines []membership.Machine) membership.Observation {
	obs := membership.Observation{Cluster: spec.Name, At: time.Now(), ClientCertificate: c.clientCertificate()}
	r := &round{
		Cluster: c, spec: spec, seeds: slices.Clone(c.cfg.Endpoints), updates: make(chan func()),
		clients: map[string]*progress[membership.Answer]{}, ports: map[string]*progress[membership.PeerAnswer]{},
	}
	for i := range machines {
		if url := spec.ClientURL(&machines[i]); url != "" {
			r.seeds = append(r.seeds, url)
		}
	}

	ctx, cancel := context.WithCancel(ctx)
	slow := time.NewTimer(c.cfg.ProbeTimeout / 16)
	for ctx.Err() == nil && r.advance(ctx) {
		select {
		case update := <-r.updates:
			update()
		case <-slow.C:
			r.impatient = true
		case <-ctx.Done():
		}
	}
	slow.Stop()
	cancel()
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
	var rumoured []membership.Member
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
// cluster no longer lists. Such a member hangs until it exits.
func (r *round) departed(a membership.Answer) bool {
	for _, p := range r.clients {
		if p.answer.Linearizable && p.answer.ClusterID == a.ClusterID {
			return !slices.ContainsFunc(p.answer.Members, func(m membership.Member) bool { return m.ID == a.MemberID })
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
// With no list at all, it guesses them from the client URLs that show some life.
func (r *round) peerURLs(members []membership.Member) []string {
	answered := map[membership.MemberID]bool{}
	var urls []string
	for url, p := range r.clients {
		answered[p.answer.MemberID] = true
		if len(members) == 0 && (p.done || r.impatient) &&
			slices.Contains([]membership.Reach{"", membership.Mute, membership.Slow, membership.HungUp, membership.Leaderless, membership.Answered}, p.answer.Reach) {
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
	p, l := &progress[membership.Answer]{}, r.link(url)
	r.clients[url] = p
	r.probes.Go(func() {
		a, kept := l.vigil.run(ctx, r.Cluster, func(probeCtx context.Context) membership.Answer {
			return l.probe(probeCtx, func(early membership.Answer) {
				r.post(ctx, func() {
					if !p.done {
						p.answer = early
					}
				})
			})
		})
		// A read that came back just as time ran out proves nothing in a later round.
		a.Linearizable = a.Linearizable && !kept
		r.post(ctx, func() { p.answer, p.done = a, true })
	})
	return p
}

func (r *round) probePort(ctx context.Context, url string) *progress[membership.PeerAnswer] {
	if p := r.ports[url]; p != nil {
		return p
	}
	p := &progress[membership.PeerAnswer]{}
	v := cmp.Or(r.peers[url], &vigil[membership.PeerAnswer]{})
	r.ports[url], r.peers[url] = p, v
	r.probes.Go(func() {
		a, _ := v.run(ctx, r.Cluster, func(ctx context.Context) membership.PeerAnswer { return r.probePeer(ctx, url) })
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
		for _, m := range members {
			if slices.Contains(r.cfg.ClientURLs(m), url) && !slices.Contains(a.For, m.ID) {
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
}

// remember keeps the members' URLs for the next round, and drops the connections
// that this one had no use for.
func (r *round) remember() {
	if members, proved := r.members(); proved {
		r.remembered = nil
		for _, m := range members {
			r.remembered = append(r.remembered, r.cfg.ClientURLs(m)...)
		}
		r.remembered = unique(r.remembered)
	}
	for url, l := range r.links {
		if r.clients[url] == nil {
			l.reset()
			delete(r.links, url)
		}
	}
	maps.DeleteFunc(r.peers, func(url string, _ *vigil[membership.PeerAnswer]) bool { return r.ports[url] == nil })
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
