package knobs

import (
	"context"
	"net/netip"
	"slices"

	"autotune/internal/inventory"
	"autotune/knobs/internal/discovery/networks"
	"autotune/knobs/internal/discovery/survey"
	"autotune/runners"
)

const surveyNode runners.Method[survey.Request, survey.Reply] = "survey.node"

// RegisterSurvey makes an agent answer Survey and Watch.
func RegisterSurvey(agent *runners.Agent) {
	surveyNode.Handle(agent, survey.Take)
	registerProofs(agent)
}

// Survey asks every node what it has, and works out the networks that they share.
// devices holds the HOST=DEV words of --devices, which take the place of that last step.
func Survey(ctx context.Context, cluster *runners.Cluster, devices []string) (*inventory.Inventory, error) {
	hosts := cluster.Hosts()
	// A node often knows its own name only as 127.0.1.1, so its neighbour looks the name up too.
	replies, err := surveyNode.Each(ctx, cluster, func(i int) survey.Request {
		if cluster.Runner() == "lab" || len(hosts) == 1 {
			return survey.Request{}
		}
		return survey.Request{Names: []string{hosts[i], hosts[(i+1)%len(hosts)]}}
	})
	if err != nil {
		return nil, err
	}
	inv := &inventory.Inventory{Networks: []inventory.Network{}, ByHand: len(devices) > 0}
	for i, reply := range replies {
		node := reply.Node
		node.Host = hosts[i]
		var named []netip.Addr
		if neighbour := replies[(i+len(hosts)-1)%len(hosts)]; len(reply.Resolved) > 0 && len(neighbour.Resolved) > 1 {
			named = slices.Concat(reply.Resolved[0], neighbour.Resolved[1])
		}
		for n, nic := range node.Interfaces {
			node.Interfaces[n].HostName = slices.ContainsFunc(named, nic.Has)
		}
		// The lab's nodes run on one kernel, whatever boot ID they show to MPI, and its adapters are not theirs.
		if cluster.Runner() == "lab" {
			node.Boot, node.Adapters = replies[0].Node.Boot, []inventory.Adapter{}
		}
		inv.Nodes = append(inv.Nodes, node)
	}
	if inv.ByHand {
		if inv.Networks, err = networks.ByHand(inv.Nodes, devices); err != nil {
			return nil, err
		}
		return inv, nil
	}
	inv.Networks = append(inv.Networks, networks.Form(inv.Nodes)...)
	return inv, nil
}

// StorageNetwork returns the network that io phases take: that of the nodes' NFS or Lustre mounts, or else
// the first fast one. Where they cannot be measured, as when storage runs on RDMA, it gives the reason.
func StorageNetwork(inv *inventory.Inventory) (network inventory.Network, reasonIfNone string) {
	return networks.Storage(inv)
}
