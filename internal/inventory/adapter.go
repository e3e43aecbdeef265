package inventory

import (
	"fmt"
	"net/netip"
	"strconv"
)

// Adapter is an entry of /sys/class/infiniband.
type Adapter struct {
	Name string `json:"name"`
	// Driver is the family: "mlx4", "mlx5", "qib", "hfi1", "rxe" and so on.
	Driver   string `json:"driver,omitempty"`
	Model    string `json:"model,omitempty"`
	Firmware string `json:"firmware,omitempty"`
	GUID     string `json:"guid,omitempty"`
	// Verbs says that programs can open the adapter, because it has a device in /dev/infiniband.
	Verbs bool `json:"verbs"`
	Locality
	// PCIe is the link as it is, and MaxPCIe the best that the card can do. Both are zero if unknown.
	PCIe    PCIeLink `json:"pcie,omitzero"`
	MaxPCIe PCIeLink `json:"max_pcie,omitzero"`
	Ports   []Port   `json:"ports"`
}

// Transport is the kind of RDMA that a port speaks.
type Transport string

// The transports.
const (
	InfiniBand Transport = "InfiniBand"
	OmniPath   Transport = "Omni-Path"
	RoCE       Transport = "RoCE"
	IWARP      Transport = "iWARP"
)

// OverEthernet reports whether the transport needs an IP address rather than a subnet manager.
func (t Transport) OverEthernet() bool { return t == RoCE || t == IWARP }

// Port is one port of an adapter. A field is empty where its file could not be read.
type Port struct {
	Number int `json:"number"`
	// State is "DOWN", "INIT", "ARMED" or "ACTIVE", and PhysicalState "Polling", "Disabled", "LinkUp" and so on.
	State         string    `json:"state"`
	PhysicalState string    `json:"physical_state,omitempty"`
	LinkLayer     string    `json:"link_layer,omitempty"`
	Transport     Transport `json:"transport"`
	// Rate is the kernel's text, such as "56 Gb/sec (4X FDR)". Lanes is the 4 in it.
	Rate  string `json:"rate,omitempty"`
	Lanes int    `json:"lanes,omitempty"`
	// Limit is the link's data rate after line coding, in bytes per second. It is zero on a down or software port.
	Limit float64 `json:"limit,omitempty"`
	// GID is entry 0 of the port's table: the subnet prefix, then the port's GUID.
	GID netip.Addr `json:"gid,omitzero"`
	// ManagerLID is the address of the subnet manager, or zero if the port knows none.
	ManagerLID int `json:"sm_lid,omitempty"`
	// Interface is the port's IPoIB or Ethernet device.
	Interface string `json:"interface,omitempty"`
	// RoCE lists the RoCE v2 entries of the GID table that hold a routable address, IPv4 first.
	RoCE []GID `json:"roce_v2_gids,omitempty"`
	// Errors holds the error counters that are not zero, by the name of their file.
	Errors map[string]uint64 `json:"errors,omitempty"`
}

// Active reports whether the port can carry data.
func (p Port) Active() bool { return p.State == "ACTIVE" || p.State == "ACTIVE_DEFER" }

// GID is an entry of a RoCE port's table.
type GID struct {
	Index     int        `json:"index"`
	Address   netip.Addr `json:"address"`
	Interface string     `json:"interface,omitempty"`
}

// PortName spells a port as UCX and NCCL do: "mlx5_0:1".
func PortName(adapter string, port int) string { return adapter + ":" + strconv.Itoa(port) }

// PCIeLink is the speed and width of a PCI Express link.
type PCIeLink struct {
	GigaTransfers float64 `json:"gt_per_s"`
	Lanes         int     `json:"lanes"`
}

// Limit is the link's data rate before packet overhead, in bytes per second, or zero if unknown.
func (l PCIeLink) Limit() float64 {
	coding := 128.0 / 130
	if l.GigaTransfers <= 5 {
		coding = 8.0 / 10
	}
	return l.GigaTransfers * 1e9 * coding * float64(l.Lanes) / 8
}

func (l PCIeLink) String() string { return fmt.Sprintf("%g GT/s x%d", l.GigaTransfers, l.Lanes) }

// Gigabits spells a rate in bytes per second as links are sold: "54.5 Gb/s".
func Gigabits(bytesPerSecond float64) string {
	if gigabits := bytesPerSecond * 8 / 1e9; gigabits < 100 {
		return fmt.Sprintf("%.3g Gb/s", gigabits)
	}
	return fmt.Sprintf("%.0f Gb/s", bytesPerSecond*8/1e9)
}
