package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/render"
)

// takeInventoryAddress gives the new member the address that -f has for its
// machine, unless --peer-url says otherwise. It says whatever it decides.
func (r *rescue) takeInventoryAddress(ctx context.Context, source *datadir.Source) error {
	stored := source.Self(r.opts.Name)
	name := cmp.Or(r.opts.Name, stored.Name)
	if len(r.files) == 0 || len(r.opts.PeerURLs) > 0 || name == "" {
		return nil
	}
	inv, err := r.readInventory(ctx, source.State)
	if err != nil && r.offline {
		// A rehearsal may lack the certificates that the inventory names.
		r.note(render.Warn, "Going without the inventory's addresses: "+err.Error()+".")
		return nil
	} else if err != nil {
		return err
	}
	m := membership.Member(stored)
	if len(m.PeerURLs) == 0 && len(source.Members) > 0 {
		m = membership.Member(source.Members[0]) // a machine new to a snapshot listens as the others did
	}
	m.Name = name
	old := strings.Join(stored.PeerURLs, ",")
	switch place := inv.Place(source.ClusterID, m); {
	case place.Machine == "":
		r.note(render.Warn, fmt.Sprintf("No machine of the inventory is named after member %s. Check its address, and give --name or --peer-url if that has changed.", name))
	case place.PeerURL == "":
	case old == "":
		r.opts.PeerURLs = []string{place.PeerURL}
	case place.Unsure:
		r.note(render.Warn, fmt.Sprintf("%s keeps %s, which may or may not be the inventory's address. If it has moved, give --peer-url %s.", name, old, place.PeerURL))
	default:
		r.opts.PeerURLs = []string{place.PeerURL}
		r.note(render.Warn, fmt.Sprintf("%s was at %s, and takes the inventory's address, %s. Its certificates and listen URLs must name that too.", name, old, place.PeerURL))
	}
	return nil
}

// readInventory also settles the way to the source's cluster, since the files
// and a password can be read only once.
func (r *rescue) readInventory(ctx context.Context, source datadir.State) (membership.Inventory, error) {
	r.quiet = r.offline
	plane, err := r.controlPlane(ctx)
	if err != nil {
		return membership.Inventory{}, err
	}
	r.chooseWay(ctx, plane, source)
	return plane.Inventory(ctx)
}
