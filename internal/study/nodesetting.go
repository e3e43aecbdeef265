package study

import "autotune/internal/space"

// Mechanism says how a node setting is written.
type Mechanism string

// The mechanisms, in the order in which they must be applied.
const (
	// IPoIBMode takes "connected" or "datagram".
	IPoIBMode Mechanism = "ipoib-mode"
	MTU       Mechanism = "mtu"
	TxQueue   Mechanism = "txqueuelen"
	// Offload has one of the keys of `ethtool -K` ("tso", "gso", "gro"), and takes "on" or "off".
	Offload Mechanism = "offload"
	// Ring has one of the keys of `ethtool -G`: "rx", "tx".
	Ring Mechanism = "ring"
	// Channels has one of the keys of `ethtool -L`: "combined".
	Channels Mechanism = "channels"
	// Coalesce has one of the keys of `ethtool -C`: "adaptive-rx" ("on", "off"), "rx-usecs".
	Coalesce Mechanism = "coalesce"
	// Sysctl has a dotted key, such as "net.ipv4.tcp_rmem".
	Sysctl Mechanism = "sysctl"
	// IRQAffinity takes "local": the device's interrupts go to the CPUs of its local_cpulist.
	IRQAffinity Mechanism = "irq-affinity"
	// Governor is scaling_governor, on every CPU.
	Governor Mechanism = "governor"
	// IdleLatency takes microseconds: every cpuidle state that takes longer to leave is disabled.
	IdleLatency Mechanism = "idle-latency"
)

// NodeSetting is one write to the kernel. A knob may need several.
type NodeSetting struct {
	Knob      space.Name `json:"knob"`
	Mechanism Mechanism  `json:"mechanism"`
	// Device is the interface, and empty for a setting of the whole node.
	Device string `json:"device,omitempty"`
	// Hosts is set only where the nodes call the device by different names: it lists those that use this one.
	Hosts []string `json:"hosts,omitempty"`
	// IPoIB says that Device is an InfiniBand interface.
	IPoIB bool   `json:"ipoib,omitempty"`
	Key   string `json:"key,omitempty"`
	Value string `json:"value"`
	// Was is the value that the study's first node had.
	Was string `json:"was,omitempty"`
}
