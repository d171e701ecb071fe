package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/quorate-etcd/quorate/internal/etcdadmin"
	"github.com/quorate-etcd/quorate/internal/host"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

// survey examines every machine, and then probes wherever a member could answer.
// What it returns once ctx has ended is incomplete.
func (r *Rebuild) survey(ctx context.Context) *membership.Survey {
	survey := &membership.Survey{At: time.Now().UTC().Truncate(time.Second)}
	for known := r.goneSites(); ; known = survey.Clusters {
		survey.Inventory = *r.inventory
		survey.Inventory.Machines = slices.Clone(r.inventory.Machines)
		survey.Clusters = r.examine(ctx, survey.Inventory.Machines, known)
		if r.inventory.Source == membership.Declared || !r.adopt(survey.Clusters) {
			break
		}
	}
	var wg sync.WaitGroup
	for _, c := range survey.Clusters {
		wg.Go(func() { c.Observation = r.probe(ctx, c, survey.Inventory.Machines) })
	}
	wg.Wait()
	return survey
}

// goneSites spares a run that has begun the wait for machines that were not reached.
// The probes still notice one that comes back.
func (r *Rebuild) goneSites() []*membership.ClusterSurvey {
	if len(r.Request.Done) == 0 {
		return nil
	}
	return seq.Map(r.last.Clusters, func(c *membership.ClusterSurvey) *membership.ClusterSurvey {
		return &membership.ClusterSurvey{Sites: seq.Filter(c.Sites, func(s *membership.Site) bool { return s.Problem != "" })}
	})
}

// examine asks all machines at once, but for the sites that are known already.
func (r *Rebuild) examine(ctx context.Context, machines []membership.Machine, known []*membership.ClusterSurvey) []*membership.ClusterSurvey {
	var clusters []*membership.ClusterSurvey
	var wg sync.WaitGroup
	for i, spec := range r.inventory.Clusters {
		c := &membership.ClusterSurvey{Spec: spec}
		if snapshot := r.snapshots[spec.Name]; snapshot != nil {
			c.Snapshot = new(snapshot.Disk())
		}
		for m := range machines {
			site := &membership.Site{Machine: &machines[m]}
			c.Sites = append(c.Sites, site)
			if known != nil {
				if old := seq.Find(known[i].Sites, func(s *membership.Site) bool { return s.Machine.Name == site.Machine.Name }); old != nil {
					*site = *old
					site.Machine = &machines[m]
					continue
				}
			}
			wg.Go(func() {
				var err error
				if site.Host, site.Examination, err = r.Fleet.Site(site.Machine, spec.Name).Examine(ctx); err != nil {
					*site = membership.Site{Machine: site.Machine, Problem: err.Error(), Replied: host.Replied(err)}
				}
			})
		}
		clusters = append(clusters, c)
	}
	wg.Wait()
	return clusters
}

// probe uses connections of its own, so that no answer is left from an earlier survey.
func (r *Rebuild) probe(ctx context.Context, c *membership.ClusterSurvey, machines []membership.Machine) membership.Observation {
	cfg := r.connection(c.Spec.Name)
	cfg.Members, cfg.Dial = c.StoredMembers(), trustRefusals(cfg.Dial)
	// Here a member that does not answer lets the run go on, so a short timeout is unsafe.
	cfg.ProbeTimeout = max(r.ProbeTimeout, etcdadmin.DefaultProbeTimeout)
	cluster := etcdadmin.New(cfg)
	defer cluster.Close()
	return cluster.Observe(ctx, c.Spec, machines, membership.HealthOnly)
}

func (r *Rebuild) connection(cluster string) etcdadmin.Config {
	return r.Plane.Connections[slices.Index(r.Plane.ClusterNames(), cluster)]
}

// findMachines stands in for an inventory file. Nodes cannot, since no API server works
// without quorum. The hosts of the endpoints lead to the members, and those to the rest.
func (r *Rebuild) findMachines(ctx context.Context) error {
	var seeds []membership.Machine
	for _, spec := range r.inventory.Clusters {
		for _, url := range r.connection(spec.Name).Endpoints {
			address := membership.ParseAddress(url).Host
			if !slices.ContainsFunc(seeds, func(m membership.Machine) bool { return m.Name == address }) {
				seeds = append(seeds, membership.Machine{Name: address, Addresses: []string{address}})
			}
		}
	}
	r.inventory.Machines = nil
	clusters := r.examine(ctx, seeds, nil)
	if r.adopt(clusters) || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	errs := []error{errors.New("the machines are not known. Pass -f with an inventory, or run this on a control-plane host")}
	for _, s := range clusters[0].Sites {
		if s.Problem != "" {
			errs = append(errs, fmt.Errorf("%s: %s", s.Machine.Name, s.Problem))
		}
	}
	return errors.Join(errs...)
}

// adopt adds the machines that the sites know of, and reports whether any was new.
func (r *Rebuild) adopt(clusters []*membership.ClusterSurvey) (changed bool) {
	for _, c := range clusters {
		changed = r.inventory.Adopt(c.Spec, c.Leads()...) || changed
	}
	return changed
}
