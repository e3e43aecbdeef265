package knobs

import (
	"errors"
	"fmt"
	"slices"

	"autotune/internal/inventory"
	"autotune/internal/space"
	"autotune/knobs/internal/discovery/networks"
	"autotune/knobs/internal/tunable/rails"
)

// Fabrics is the fabric and rails knobs of a set of nodes.
type Fabrics struct{ all rails.Fabrics }

// NewFabrics groups the networks of the given kinds, or of every kind if none is given.
// Asked for RDMA alone, it takes only the ports that verbs programs can use. It fails if the nodes have no such network in common.
func NewFabrics(inv *inventory.Inventory, kinds ...inventory.Kind) (*Fabrics, error) {
	usable := networks.OfKind(inv, kinds...)
	onlyRDMA := slices.Equal(kinds, []inventory.Kind{inventory.RDMA})
	if onlyRDMA {
		usable = slices.DeleteFunc(usable, func(n inventory.Network) bool { return !n.Ends[0].Transport.Connected() })
	}
	switch {
	case len(usable) > 0:
		return &Fabrics{rails.Group(usable)}, nil
	case onlyRDMA:
		return nil, errors.New("the nodes have no active RDMA ports on a common network (EFA and Slingshot do not count); `autotune check` shows their ports, and --devices names them by hand")
	}
	return nil, fmt.Errorf("the nodes have no common network (%s); choose nodes that share a subnet, or name their devices with --devices",
		networks.WhyNone(inv))
}

// Baseline names the network that programs use unless told otherwise: that of the host names, or else the first.
func (f *Fabrics) Baseline() space.Value { return f.all.Baseline() }

// Offer returns the knobs. baseline is a network's name, or space.Unset where a library makes its own choice.
// Like networks are one value of fabric, which is the name of the first.
func (f *Fabrics) Offer(baseline space.Value) space.Offer { return f.all.Offer(baseline) }

// Rails returns the networks that a configuration asks for, and none if it names no fabric.
func (f *Fabrics) Rails(config space.Config) []inventory.Network { return f.all.Rails(config) }
