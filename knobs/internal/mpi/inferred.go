package mpi

import (
	"slices"
	"strconv"
	"strings"

	"autotune/internal/inventory"
	"autotune/internal/space"
	"autotune/internal/study"
)

// Inferred points the common libraries at rails that were measured without any of them.
func Inferred(rails []inventory.Network) []study.Variable {
	if len(rails) == 0 {
		return nil
	}
	names := devices(rails)
	var variables []study.Variable
	add := func(knob space.Name, name, value, reason string) {
		if value != "" {
			variables = append(variables, study.Variable{Name: name, Value: value, Knob: knob, Reason: reason, Inferred: true, Devices: names})
		}
	}
	addUCX := func() {
		add(space.Fabric, "UCX_NET_DEVICES", commas(names), "The devices for UCX")
		add(space.Rails, "UCX_MAX_RNDV_RAILS", ucxRails(rails), "How many rails UCX stripes a large message over")
	}

	if rails[0].Kind == inventory.RDMA {
		if names == nil {
			return nil
		}
		addUCX()
		add(space.Fabric, "NCCL_IB_HCA", "="+commas(names), "The ports for NCCL, by exact name")
		if index, ok := inventory.SharedGIDIndex(rails); ok {
			add(space.Fabric, "UCX_IB_GID_INDEX", strconv.Itoa(index), "The RoCE v2 address, which has this index on every node")
		}
		forwarded := make([]string, len(variables))
		for i, v := range variables {
			forwarded[i] = v.Name
		}
		add("", envList, strings.Join(forwarded, ";"), forwardReason)
		return variables
	}

	// Open MPI 4 needs the kernel's order of interfaces, which their names usually follow.
	byName := slices.SortedFunc(slices.Values(rails), func(a, b inventory.Network) int { return strings.Compare(a.Name, b.Name) })
	add(space.Fabric, "OMPI_MCA_btl_tcp_if_include", commas(subnets(byName, rails)), "The networks for Open MPI's TCP transport")
	if names == nil {
		return variables
	}
	add(space.Fabric, "FI_TCP_IFACE", names[0], "The interface for libfabric's TCP provider, as in Intel MPI")
	add(space.Fabric, "NCCL_SOCKET_IFNAME", "="+commas(names), "The interfaces for NCCL's sockets, by exact name")
	// On a port that can do RDMA, naming the interface would move UCX off RDMA and onto TCP.
	hasAdapter := func(end inventory.End) bool { return end.Adapter != "" }
	if rails[0].Kind != inventory.IPoIB && !slices.ContainsFunc(rails[0].Ends, hasAdapter) {
		addUCX()
	}
	return variables
}
