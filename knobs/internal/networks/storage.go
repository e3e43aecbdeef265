package networks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"autotune/internal/hostlist"
	"autotune/internal/inventory"
)

// Storage returns the network that file I/O takes: that of the nodes' mounts, or else the first fast one.
// Where there is none, it gives the reason.
func Storage(inv *inventory.Inventory) (network inventory.Network, reasonIfNone string) {
	ip := OfKind(inv, inventory.Ethernet, inventory.IPoIB, inventory.Loopback)
	if len(ip) == 0 {
		return network, "the nodes have no IP network in common"
	}
	var mounted []inventory.Network
	for i, node := range inv.Nodes {
		for _, mount := range node.Mounts {
			if mount.RDMA {
				return network, fmt.Sprintf("%s on %s is %s over RDMA, which no IP setting affects", mount.Path, node.Host, mount.Type)
			}
			at := slices.IndexFunc(ip, func(n inventory.Network) bool { return n.Ends[i].Interface == mount.Interface })
			if at >= 0 && !slices.ContainsFunc(mounted, func(n inventory.Network) bool { return n.Name == ip[at].Name }) {
				mounted = append(mounted, ip[at])
			}
		}
	}
	if len(mounted) > 0 {
		ip = mounted
	}
	ip = Ranked(ip)
	// The host names' network is taken only if every other is slow, since it is usually for management.
	if ip[0].HostNames && len(ip) > 1 && ip[0].Kind == inventory.Ethernet && !Slow(ip[1], ip) {
		return ip[1], ""
	}
	return ip[0], ""
}

// OfKind returns the networks of the given kinds, or all if no kind is given.
func OfKind(inv *inventory.Inventory, kinds ...inventory.Kind) []inventory.Network {
	return slices.DeleteFunc(slices.Clone(inv.Networks), func(n inventory.Network) bool {
		return len(kinds) > 0 && !slices.Contains(kinds, n.Kind)
	})
}

// Slow reports whether one of the others is clearly faster. A short transfer is noisy, so the margin is wide.
func Slow(network inventory.Network, others []inventory.Network) bool {
	const margin = 2.2
	return slices.ContainsFunc(others, func(other inventory.Network) bool {
		if network.Measured > 0 && other.Measured > 0 {
			return other.Measured > margin*network.Measured
		}
		return network.Limit > 0 && other.Limit > margin*network.Limit
	})
}

// Ranked puts slow networks last, and leaves the rest in the order of their names, which noise cannot change.
func Ranked(networks []inventory.Network) []inventory.Network {
	lateness := func(n inventory.Network) int {
		switch {
		case Slow(n, networks):
			return 2
		case n.Kind == inventory.Ethernet:
			return 1
		}
		return 0
	}
	return slices.SortedFunc(slices.Values(networks), func(a, b inventory.Network) int {
		return cmp.Or(lateness(a)-lateness(b), inventory.CompareNames(a.Name, b.Name))
	})
}

// WhyNone lists the subnets that the nodes are on, to show why they have none in common.
func WhyNone(nodes []inventory.Node) string {
	const mostShown = 6
	duplicates := Duplicates(nodes)
	var order []string
	hosts := map[string][]string{}
	for _, node := range nodes {
		var subnets []string
		for _, p := range places(node, duplicates) {
			subnets = append(subnets, fmt.Sprintf("%s (%s)", p.prefix.Masked(), p.nic.Name))
		}
		text := cmp.Or(strings.Join(subnets, ", "), "no interface that is up and has an address of its own")
		if hosts[text] == nil {
			order = append(order, text)
		}
		hosts[text] = append(hosts[text], node.Host)
	}
	var clauses []string
	for _, text := range order[:min(len(order), mostShown)] {
		clauses = append(clauses, hostlist.Fold(hosts[text])+": "+text)
	}
	if len(order) > mostShown {
		clauses = append(clauses, "...")
	}
	return strings.Join(clauses, "; ")
}
