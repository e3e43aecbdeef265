package lease

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"autotune/internal/inventory"
	"autotune/knobs/internal/nodeagent"
	"autotune/runners"
)

// Busy returns, for each node, the other users' processes that are using its CPUs, or "".
func Busy(ctx context.Context, cluster *runners.Cluster) ([]string, error) {
	return nodeagent.Busy.Each(ctx, cluster, func(int) struct{} { return struct{}{} })
}

// CarriesControl reports whether a device carries autotune's own connection to the node, itself or in a VLAN.
func CarriesControl(node inventory.Node, device string) bool {
	return device != "" && slices.ContainsFunc(node.Interfaces, func(i inventory.Interface) bool {
		return i.Control && (i.Name == device || i.Parent == device && !i.IPoIB)
	})
}

// OnlyFabric reports whether the nodes share just one IP network, so that our connection cannot be spared.
func OnlyFabric(inv *inventory.Inventory) bool {
	return len(IPNetworks(inv.Networks)) <= 1
}

// IPNetworks returns the networks that node settings can affect.
func IPNetworks(networks []inventory.Network) []inventory.Network {
	return slices.DeleteFunc(slices.Clone(networks), func(n inventory.Network) bool {
		return n.Kind != inventory.Ethernet && n.Kind != inventory.IPoIB
	})
}

// Guards returns what the admin must agree to, apart from the change itself, before these devices change.
// Each question opens with its facts, which are also returned alone, in whole lines, for the plan.
func Guards(nodes []inventory.Node, devices func(host string) []string) (facts string, questions []string) {
	hosts := (&inventory.Inventory{Nodes: nodes}).Hosts()
	control := ByHosts(hosts, func(i int) (lines []string) {
		for _, device := range devices(hosts[i]) {
			if CarriesControl(nodes[i], device) {
				lines = append(lines, device+" is the only fabric, and carries autotune's own connection")
			}
		}
		return lines
	})
	mounts := ByHosts(hosts, func(i int) (lines []string) {
		for _, mount := range MountsOn(nodes[i], devices(hosts[i])) {
			lines = append(lines, fmt.Sprintf("%s carries the %s mount %q", mount.Interface, mount.Type, mount.Path))
		}
		return lines
	})
	ask := func(lines []string, question string) {
		if len(lines) > 0 {
			own := strings.Join(lines, "\n") + "\n"
			facts, questions = facts+own, append(questions, own+question)
		}
	}
	ask(control, "A node that a change cuts off restores itself within 30 s. Change that interface all the same?")
	ask(mounts, "File access may stall for some seconds at each change. Change an interface that carries mounts?")
	return facts, questions
}
