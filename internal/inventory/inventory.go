// Package inventory describes what the nodes have: interfaces, adapters, and the networks that they form.
package inventory

import "net/netip"

// Inventory is one survey of a set of nodes.
type Inventory struct {
	// Nodes are in the cluster's order.
	Nodes []Node `json:"nodes"`
	// Networks are those that every node is on.
	Networks []Network `json:"networks"`
}

// Node is one host.
type Node struct {
	// Host is the name by which the user knows the node.
	Host       string      `json:"host"`
	Kernel     string      `json:"kernel"`
	CPUs       int         `json:"cpus"`
	Interfaces []Interface `json:"interfaces"`
	Adapters   []Adapter   `json:"adapters"`
	Mounts     []Mount     `json:"mounts,omitempty"`
}

// Interface is a network device of the IP stack.
type Interface struct {
	Name      string         `json:"name"`
	Driver    string         `json:"driver,omitempty"`
	Addresses []netip.Prefix `json:"addresses"`
	MTU       int            `json:"mtu"`
	Up        bool           `json:"up"`
	IPoIB     bool           `json:"ipoib,omitempty"`
	// Mode is "connected" or "datagram" on IPoIB, and empty where the kernel has no such file.
	Mode string `json:"mode,omitempty"`
	// Bond names the bond that this interface is a member of.
	Bond string `json:"bond,omitempty"`
	// Control says that the interface carries autotune's own connection to the node.
	Control bool `json:"control,omitempty"`
}

// Adapter is an entry of /sys/class/infiniband.
type Adapter struct {
	Name     string `json:"name"`
	Model    string `json:"model,omitempty"`
	Firmware string `json:"firmware,omitempty"`
	Ports    []Port `json:"ports"`
}

// Port is one port of an adapter.
type Port struct {
	Number int `json:"number"`
}

// Mount is a network file system.
type Mount struct {
	Path string `json:"path"`
	// Type is "nfs" or "lustre".
	Type    string           `json:"type"`
	Servers []netip.AddrPort `json:"servers"`
	// Interface is the one that the route to the servers takes.
	Interface string `json:"interface"`
	RDMA      bool   `json:"rdma,omitempty"`
}
