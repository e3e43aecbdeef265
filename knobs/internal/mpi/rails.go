package mpi

import (
	"slices"
	"strconv"
	"strings"

	"autotune/internal/inventory"
)

// device names one node's end of a network as UCX does. The port matters: to UCX, an interface's name means TCP.
func device(network inventory.Network, end inventory.End) string {
	if network.Kind == inventory.RDMA {
		return end.Adapter + ":" + strconv.Itoa(end.Port)
	}
	return end.Interface
}

// devices lists the rails by name. It returns nil where the nodes' names differ, since one variable serves them all.
func devices(rails []inventory.Network) []string {
	var names []string
	for _, rail := range rails {
		name := device(rail, rail.Ends[0])
		if slices.ContainsFunc(rail.Ends, func(end inventory.End) bool { return device(rail, end) != name }) {
			return nil
		}
		names = append(names, name)
	}
	return names
}

// subnets lists IP rails in a form that holds whatever each node calls its interface.
// Rails that share a subnet, or have none in common, can only be told apart by name.
func subnets(rails []inventory.Network, all []inventory.Network) []string {
	var prefixes []string
	for _, rail := range rails {
		shared := slices.ContainsFunc(all, func(other inventory.Network) bool {
			return other.Name != rail.Name && other.Kind != inventory.RDMA && other.Subnet == rail.Subnet
		})
		if shared || !rail.Subnet.IsValid() {
			return devices(rails)
		}
		prefixes = append(prefixes, rail.Subnet.Masked().String())
	}
	return prefixes
}

// commonGID returns the RoCE index if every end of every rail has the same one.
func commonGID(rails []inventory.Network) (string, bool) {
	var index *int
	for _, rail := range rails {
		for _, end := range rail.Ends {
			if end.GIDIndex == nil || index != nil && *index != *end.GIDIndex {
				return "", false
			}
			index = end.GIDIndex
		}
	}
	if index == nil {
		return "", false
	}
	return strconv.Itoa(*index), true
}

func commas(words []string) string { return strings.Join(words, ",") }
