package guest

import (
	"fmt"
	"strings"
	"testing"

	"autotune/internal/study"
	"autotune/test/rig"
)

// withTaps runs QEMU in a network namespace of its own, where the taps that multiqueue virtio-net needs meet only each other.
const withTaps = `ip link add br0 mtu 9000 up type bridge
for tap in tap0 tap1 tap2; do ip tuntap add $tap mode tap multi_queue vnet_hdr; ip link set $tap mtu 9000 master br0 up; done
exec "$@"`

// adapters returns QEMU's options for the devices that drivers.sh expects. A hub has no way out of QEMU.
func adapters() string {
	var b strings.Builder
	for i := range 2 {
		fmt.Fprintf(&b, `-object memory-backend-ram,id=m%[1]d,size=1G -numa node,nodeid=%[1]d,cpus=%[1]d,memdev=m%[1]d
			-netdev hubport,id=e%[1]d,hubid=0 -device e1000e,netdev=e%[1]d,romfile=,mac=52:54:00:00:00:1%[1]d
			-netdev tap,id=v%[1]d,ifname=tap%[1]d,script=no,downscript=no,queues=8,vhost=off
			-device virtio-net-pci,netdev=v%[1]d,mq=on,vectors=18,rx_queue_size=1024,romfile=,mac=52:54:00:00:00:2%[1]d
			`, i)
	}
	return b.String() + `-device pxb,id=pxb,bus_nr=64,numa_node=1,bus=pci.0 -device pci-bridge,id=far,bus=pxb,chassis_nr=9,shpc=off,addr=2
		-netdev hubport,id=e2,hubid=1 -device e1000e,netdev=e2,bus=far,addr=1,romfile=
		-netdev tap,id=v2,ifname=tap2,script=no,downscript=no,queues=4,vhost=off
		-device virtio-net-pci,netdev=v2,mq=on,vectors=10,bus=pci.0,romfile=`
}

func TestRealDriversComeBack(t *testing.T) {
	rig.NeedRoot(t)
	rig.Need(t, "ip", "ethtool", "unshare")
	dir := t.TempDir()
	store(t, dir, "irq", setting(study.IRQAffinity, "far0", "", "local"), setting(study.Ring, "far0", "rx", "512"),
		setting(study.Channels, "many0", "combined", "4"))
	faults, commands := drawFaults(), ""
	for _, f := range faults {
		commands += f.command() + "; "
	}
	s := boot(t, fmt.Sprintf(`STUDIES=%s FAULTS=%q; . "$here/drivers.sh"`, dir, commands),
		"unshare", "-n", "env", "VM_CPUS=2,sockets=2", "VM_QEMU="+adapters(), "sh", "-ec", withTaps, "sh")

	s.want("study", 0, "worked node ring.rx=", "worked node channels=", "worked node coalesce.rx_usecs=", "worked node restore")
	s.want("study.after", 0)
	for _, f := range faults {
		s.wantSurvived(f)
	}
	s.want("irq", 0, "Applied irq")
	s.want("irq.during", 0, "1 1 1")
	s.want("irq.restore", 0, "Restored")
	s.want("irq.after", 0, "0 0 0")
	s.want("channels.during", 1, "< 0-1")
	s.want("channels.after", 0)
}
