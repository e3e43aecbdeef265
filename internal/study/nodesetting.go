package study

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"autotune/internal/space"
)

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

// The keys of Coalesce.
const (
	AdaptiveRx = "adaptive-rx"
	RxUsecs    = "rx-usecs"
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

// Name spells the setting without its value: "mtu of ib0", "net.ipv4.tcp_rmem".
func (s NodeSetting) Name() string {
	name := strings.TrimSpace(string(s.Mechanism) + " " + s.Key)
	if s.Mechanism == Sysctl {
		name = s.Key
	}
	if s.Device != "" {
		name += " of " + s.Device
	}
	return name
}

// definition says what a mechanism may write, and where. The agent's package kernel has the code that does it.
type definition struct {
	mechanism Mechanism
	perDevice bool
	// file is the setting's one file, with {device} and {key} to fill in, and ethtool the option that sets it.
	// A mechanism with neither spans many files.
	file, ethtool string
	keys          []key
}

// key admits the values of one key of a mechanism.
type key struct {
	name   string
	admits func(value string) bool
}

// definitions lists everything that autotune may write to a kernel, in the order of applying.
var definitions = []definition{
	{mechanism: IPoIBMode, perDevice: true, file: "/sys/class/net/{device}/mode", keys: []key{{"", oneOf("connected", "datagram")}}},
	{mechanism: MTU, perDevice: true, file: "/sys/class/net/{device}/mtu", keys: []key{{"", between(68, 65535)}}},
	{mechanism: TxQueue, perDevice: true, file: "/sys/class/net/{device}/tx_queue_len", keys: []key{{"", between(0, 1<<20)}}},
	{mechanism: Offload, perDevice: true, ethtool: "-K", keys: []key{{"tso", onOrOff}, {"gso", onOrOff}, {"gro", onOrOff}}},
	{mechanism: Ring, perDevice: true, ethtool: "-G", keys: []key{{"rx", between(16, 1<<20)}, {"tx", between(16, 1<<20)}}},
	{mechanism: Channels, perDevice: true, ethtool: "-L", keys: []key{{"combined", between(1, 4096)}}},
	{mechanism: Coalesce, perDevice: true, ethtool: "-C", keys: []key{{AdaptiveRx, onOrOff}, {RxUsecs, between(0, 1<<16)}}},
	{mechanism: Sysctl, file: "/proc/sys/{key}", keys: []key{
		{"net.core.rmem_max", bufferSize},
		{"net.core.wmem_max", bufferSize},
		{"net.core.busy_poll", between(0, 10000)},
		{"net.core.busy_read", between(0, 10000)},
		{"net.ipv4.tcp_rmem", bufferRange},
		{"net.ipv4.tcp_wmem", bufferRange},
		{"net.ipv4.tcp_congestion_control", kernelName},
		{"net.ipv4.tcp_slow_start_after_idle", oneOf("0", "1")},
	}},
	{mechanism: IRQAffinity, perDevice: true, keys: []key{{"", oneOf("local")}}},
	{mechanism: Governor, keys: []key{{"", kernelName}}},
	{mechanism: IdleLatency, keys: []key{{"", between(0, 1<<20)}}},
}

// definition is empty for an unknown mechanism.
func (m Mechanism) definition() definition {
	if i := slices.IndexFunc(definitions, func(d definition) bool { return d.mechanism == m }); i >= 0 {
		return definitions[i]
	}
	return definition{}
}

// EthtoolOption returns the option of ethtool that sets the mechanism, or "" if none does.
func (m Mechanism) EthtoolOption() string { return m.definition().ethtool }

// File returns the file in /proc or /sys that holds the setting, or "" if no one file does.
func (s NodeSetting) File() string {
	return strings.NewReplacer("{device}", s.Device, "{key}", strings.ReplaceAll(s.Key, ".", "/")).Replace(s.Mechanism.definition().file)
}

var (
	deviceName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,14}$`).MatchString
	kernelName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,14}$`).MatchString
	onOrOff    = oneOf("on", "off")
	bufferSize = between(1024, math.MaxInt32)
)

func oneOf(values ...string) func(string) bool {
	return func(value string) bool { return slices.Contains(values, value) }
}

// between admits plain decimals only, since the kernel reads a leading 0 as octal.
func between(least, most int) func(string) bool {
	return func(value string) bool {
		n, err := strconv.Atoi(value)
		return err == nil && strconv.Itoa(n) == value && least <= n && n <= most
	}
}

func bufferRange(value string) bool {
	sizes := strings.Split(value, " ")
	return len(sizes) == 3 && bufferSize(sizes[0]) && bufferSize(sizes[1]) && bufferSize(sizes[2])
}

// Order is the setting's place in the order of applying, or -1 if autotune knows no such setting.
func (s NodeSetting) Order() int {
	order, _ := s.find()
	return order
}

func (s NodeSetting) find() (order int, _ key) {
	for _, d := range definitions {
		for _, k := range d.keys {
			if d.mechanism == s.Mechanism && k.name == s.Key {
				return order, k
			}
			order++
		}
	}
	return -1, key{}
}

// ValidateName checks all that Validate does but the value.
func (s NodeSetting) ValidateName() error {
	switch perDevice := s.Mechanism.definition().perDevice; {
	case s.Order() < 0:
		return fmt.Errorf("%q is not a setting that autotune writes", s.Name())
	case perDevice && !deviceName(s.Device), !perDevice && s.Device != "":
		return fmt.Errorf("%q is not a valid interface for %s", s.Device, s.Mechanism)
	}
	return nil
}

// Validate checks a setting that comes from a file or over a connection, and so cannot be trusted.
// Device, Key and Value of a valid setting hold no shell syntax, but for the spaces between buffer sizes.
func (s NodeSetting) Validate() error {
	if err := s.ValidateName(); err != nil {
		return err
	}
	if _, k := s.find(); !k.admits(s.Value) {
		return fmt.Errorf("%q is not a valid value for %s", s.Value, s.Name())
	}
	return nil
}

// Follows reports whether the kernel may move this setting by itself when the other changes as it says.
func (s NodeSetting) Follows(other NodeSetting) bool {
	coupled := other.Mechanism == IPoIBMode && s.Mechanism == MTU || other.Key == AdaptiveRx && s.Key == RxUsecs
	return coupled && s.Device == other.Device && other.Value != other.Was
}

// CheckCoupled refuses a part of a study's settings that separates two that hold only together.
func CheckCoupled(part, all []NodeSetting) error {
	taken := func(s NodeSetting) bool {
		return slices.ContainsFunc(part, func(p NodeSetting) bool { return p.Name() == s.Name() })
	}
	for _, leader := range all {
		for _, s := range all {
			if s.Follows(leader) && taken(s) != taken(leader) {
				return fmt.Errorf("%s and %s were measured together, and the driver moves one with the other", leader.Knob, s.Knob)
			}
		}
	}
	return nil
}
