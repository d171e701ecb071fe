package platform

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/kubespray"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// kubesprayProvider is the [Provider] of kubespray, whose etcd hosts need not be Nodes.
// Those that are look like kubeadm's.
type kubesprayProvider struct{ serviceProvider }

func (kubesprayProvider) Detect(root layout.Root) string { return kubespray.Detect(root) }

func (kubesprayProvider) ReadHost(root layout.Root) (layout.Layout, error) {
	return kubespray.ReadHost(root)
}

func (kubesprayProvider) Open(ctx context.Context, opts Options) (*controlplane.ControlPlane, error) {
	l, evidence, err := readKubespray(ctx, opts)
	if err != nil {
		return nil, err
	}
	listing := opts.Ansible
	if listing != nil && len(listing.Unplaced) > 0 {
		l.Notes = append(l.Notes, "The Ansible inventory does not spell out ip or access_ip for "+strings.Join(listing.Unplaced, ", ")+
			", so any member without a machine may be theirs")
	}
	cp, err := openWithoutNodes(ctx, opts, l, evidence)
	if err == nil && listing != nil {
		cp.Amend(func(inv *membership.Inventory) error {
			inv.Source, inv.Machines = membership.Declared, listing.Machines
			return nil
		})
	}
	return cp, err
}

func readKubespray(ctx context.Context, opts Options) (l layout.Layout, evidence string, err error) {
	root, hosts := layout.Root(opts.Root), givenHosts(opts)
	wanted := opts.Ansible != nil && opts.Ansible.Events
	if evidence = kubespray.Detect(root); evidence != "" {
		if l, err = kubespray.ReadHost(root); err != nil {
			return l, "", fmt.Errorf("reading this %s host: %w", Kubespray, err)
		}
	} else {
		if l, evidence = kubespray.Elsewhere(root); len(hosts) == 0 {
			return l, "", errors.New("this is not one of kubespray's etcd hosts, so pass --endpoints, or --ansible-inventory with hosts that have the variable ip")
		}
		// The variable may be set where the listing does not show it, as with -e.
		if wanted = wanted || anyListens(ctx, opts, hosts, kubespray.EventsPort); !wanted {
			l.Notes = append(l.Notes, fmt.Sprintf("Not covered: an events cluster. None answers at port %d of %s. If there is one, run quorate on an etcd host",
				kubespray.EventsPort, strings.Join(hosts, ", ")))
		}
	}
	if wanted && len(l.Clusters) == 1 {
		kubespray.AddEvents(&l)
	}
	if evidence != "" {
		evidence = root.Path(evidence)
	}
	return l, evidence, nil
}

// givenHosts lists where the operator has said that etcd is.
func givenHosts(opts Options) (hosts []string) {
	for _, endpoint := range opts.Connection.Endpoints {
		url, _ := controlplane.ParseEndpoint(endpoint, "https") // connect reports a bad one
		hosts = append(hosts, membership.ParseAddress(url).Host)
	}
	var machines []membership.Machine
	switch {
	case opts.Ansible != nil:
		machines = opts.Ansible.Machines
	case opts.File != nil:
		machines = controlplane.Machines(opts.File, nil)
	}
	for _, m := range machines {
		hosts = append(hosts, m.Addresses[:min(1, len(m.Addresses))]...)
	}
	return hosts
}

// anyListens reports whether one of the hosts accepts a connection at a port.
func anyListens(ctx context.Context, opts Options, hosts []string, port int) bool {
	ctx, cancel := context.WithTimeout(ctx, opts.ProbeTimeout/2)
	defer cancel()
	var found atomic.Bool
	var dials sync.WaitGroup
	for _, host := range slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return host == "" }) {
		dials.Go(func() {
			if conn, err := new(net.Dialer).DialContext(ctx, "tcp", layout.Endpoint{Host: host, Port: port}.Address()); err == nil {
				found.Store(true)
				cancel()
				_ = conn.Close() // nothing was sent
			}
		})
	}
	dials.Wait()
	return found.Load()
}
