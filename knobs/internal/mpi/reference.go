package mpi

import (
	"cmp"
	"slices"

	"autotune/internal/inventory"
	"autotune/internal/space"
)

// Reference lists every knob of every library, with each value that it has on some hardware.
// Fabric and rails have no values, since theirs come from the nodes.
func Reference() space.Space {
	sites := [][]inventory.Network{nil}
	for _, adapter := range []string{"", "mlx5_0", "qib0", "hfi1_0"} {
		var networks []inventory.Network
		for i, name := range []string{"a", "b"} {
			network := inventory.Network{Name: name, Kind: inventory.RDMA, Ends: []inventory.End{{Interface: name, Adapter: adapter, Port: i}}}
			if adapter == "" {
				network.Kind = inventory.Ethernet
			}
			networks = append(networks, network)
		}
		sites = append(sites, networks)
	}
	large := []int{1 << 20}
	use := Use{Ranks: 4, Overlaps: true, Collectives: map[Collective][]int{}}
	for _, c := range collectives {
		use.Collectives[c] = large
	}

	var all space.Space
	for _, l := range []*Library{
		{name: openMPI, version: "4"}, {name: mpich, version: "4", parts: []string{"ucx", "ofi"}},
		{name: intelMPI, version: "2021"}, {name: intelMPI, version: "2018"}, {name: mvapich, version: "2"},
	} {
		for _, networks := range slices.Backward(sites) {
			for _, knob := range l.Knobs(&inventory.Inventory{Nodes: make([]inventory.Node, 2), Networks: networks}, use).ExpectingRules().offer.Knobs {
				all = merge(all, knob)
			}
		}
	}
	return all
}

func merge(all space.Space, knob space.Knob) space.Space {
	at := slices.IndexFunc(all, func(k space.Knob) bool { return k.Name == knob.Name })
	if at < 0 {
		at, all = len(all), append(all, space.Knob{Name: knob.Name, Scope: knob.Scope, About: knob.About})
	}
	for _, v := range knob.Values {
		if knob.Name != space.Fabric && knob.Name != space.Rails && v != space.Unset && !slices.Contains(all[at].Values, v) {
			all[at].Values = append(all[at].Values, v)
		}
	}
	if knob.Ordered {
		slices.SortFunc(all[at].Values, func(a, b space.Value) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	}
	return all
}
