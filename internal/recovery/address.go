package recovery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// chooseAddress gives the new member the address that the inventory has for its
// machine, unless the options name one. It says whatever it decides.
func (r *Recovery) chooseAddress(ctx context.Context) error {
	stored := r.source.Self(r.opts.Name)
	name := cmp.Or(r.opts.Name, stored.Name)
	if !r.env.HasInventory || len(r.opts.PeerURLs) > 0 || name == "" {
		return nil
	}
	inv, err := r.readInventory(ctx)
	if err != nil && r.opts.Offline {
		// A rehearsal may lack the certificates that the inventory names.
		r.env.Warn("The inventory's addresses are not used: " + err.Error() + ".")
		return nil
	} else if err != nil {
		return err
	}
	m := membership.Member(stored)
	if len(m.PeerURLs) == 0 && len(r.source.Members) > 0 {
		m = membership.Member(r.source.Members[0]) // a machine new to a snapshot listens as the others did
	}
	m.Name = name
	old := strings.Join(stored.PeerURLs, ",")
	switch place := inv.Place(r.source.ClusterID, m); {
	case place.Machine == "":
		r.env.Warn(fmt.Sprintf("No machine of the inventory is named after member %s. Check its address. If it has changed, pass --name or --peer-url.", name))
	case place.PeerURL == "":
	case old == "":
		r.opts.PeerURLs = []string{place.PeerURL}
	case place.Unsure:
		r.env.Warn(fmt.Sprintf("%s keeps %s. quorate cannot tell if that is the inventory's address. If the machine has moved, pass --peer-url %s.", name, old, place.PeerURL))
	default:
		r.opts.PeerURLs = []string{place.PeerURL}
		r.env.Warn(fmt.Sprintf("%s was at %s. It now gets the inventory's address, %s. Its certificates and listen URLs must have that address too.", name, old, place.PeerURL))
	}
	return nil
}

// readInventory also chooses the connection to the source's cluster, since the
// files and a password can be read only once.
func (r *Recovery) readInventory(ctx context.Context) (membership.Inventory, error) {
	plane, err := r.env.ControlPlane(ctx)
	if err != nil {
		return membership.Inventory{}, err
	}
	r.chooseConnection(ctx, plane)
	return plane.Inventory(ctx)
}

// newClientURLs guesses where the new member will serve: as the old ones did, on
// the host of its own peer URL.
func newClientURLs(old []datadir.Member, peerURLs []string) []string {
	for _, m := range old {
		if slices.Equal(m.PeerURLs, peerURLs) {
			return m.ClientURLs
		}
	}
	for _, url := range clientURLs(old) {
		if endpoint, ok := layout.ParseEndpoint(url); ok {
			return endpoint.OnHosts(peerURLs)
		}
	}
	return nil
}

func clientURLs(members []datadir.Member) []string {
	var urls []string
	for _, m := range members {
		urls = append(urls, m.ClientURLs...)
	}
	return urls
}
