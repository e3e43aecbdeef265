// Package sample describes nodes with hardware that no test machine has.
package sample

import (
	"fmt"
	"net/netip"

	"autotune/internal/inventory"
)

// EDR is the data rate of a 100 Gb/s port, in bytes per second.
const EDR = 12.5e9

// Part adds something to node number n, which counts from 1.
type Part func(node *inventory.Node, n int)

// Nodes returns n1 to nCOUNT, each with all the parts.
func Nodes(count int, parts ...Part) []inventory.Node {
	nodes := make([]inventory.Node, count)
	for i := range nodes {
		host := fmt.Sprint("n", i+1)
		nodes[i] = inventory.Node{Host: host, Kernel: "6.1.0", CPUs: 64, Boot: host, Stack: host}
		for _, part := range parts {
			part(&nodes[i], i+1)
		}
	}
	return nodes
}

// Ethernet is an interface on 10.0.SUBNET.0/24. Subnet 0 carries the host names.
func Ethernet(name string, subnet byte) Part {
	return func(node *inventory.Node, n int) {
		address := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 0, subnet, byte(n)}), 24)
		node.Interfaces = append(node.Interfaces,
			inventory.Interface{Name: name, Addresses: []netip.Prefix{address}, MTU: 1500, Up: true, HostName: subnet == 0})
	}
}

// InfiniBand is an adapter with one active EDR port, on the subnet of the given manager.
func InfiniBand(name string, manager int) Part {
	return func(node *inventory.Node, n int) {
		gid := netip.MustParseAddr(fmt.Sprintf("fe80::2:c903:%x:%x", n, len(node.Adapters)))
		bus := inventory.PCIeLink{GigaTransfers: 8, Lanes: 16}
		node.Adapters = append(node.Adapters, inventory.Adapter{
			Name: name, Driver: "mlx5", Model: "MT4119", Firmware: "16.35.1012", Verbs: true, PCIe: bus, MaxPCIe: bus,
			Ports: []inventory.Port{{
				Number: 1, State: "ACTIVE", PhysicalState: "LinkUp", Transport: inventory.InfiniBand,
				Rate: "100 Gb/sec (4X EDR)", Lanes: 4, Limit: EDR, GID: gid, ManagerLID: manager,
			}},
		})
	}
}

// IPoIB is an interface on port 1 of an adapter.
func IPoIB(name, adapter string, subnet byte) Part {
	return func(node *inventory.Node, n int) {
		Ethernet(name, subnet)(node, n)
		nic := &node.Interfaces[len(node.Interfaces)-1]
		nic.IPoIB, nic.Mode, nic.MTU, nic.Adapter, nic.Port, nic.Limit = true, "datagram", 2044, adapter, 1, EDR
	}
}

// RoCE is an adapter and its interface, whose IPv4 address is at GID index 3.
func RoCE(adapter, name string, subnet byte) Part {
	return func(node *inventory.Node, n int) {
		InfiniBand(adapter, 0)(node, n)
		Ethernet(name, subnet)(node, n)
		nic, port := &node.Interfaces[len(node.Interfaces)-1], &node.Adapters[len(node.Adapters)-1].Ports[0]
		nic.Adapter, nic.Port, nic.Limit = adapter, 1, EDR
		port.Transport, port.Interface = inventory.RoCE, name
		port.RoCE = []inventory.GID{{Index: 3, Address: nic.Addresses[0].Addr(), Interface: name}}
	}
}
