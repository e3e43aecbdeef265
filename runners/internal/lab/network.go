package lab

import (
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// The first link carries the host names. The rates are low enough for two busy cores to fill both rails.
var links = []struct {
	name     string
	megabits uint64
}{{"eth0", 250}, {"hs0", 1000}, {"hs1", 1000}}

const (
	burstBytes = 80 << 10 // holds one packet of the largest MTU
	queueBytes = 4 << 20  // holds a full TCP window, so that shaping loses nothing
)

// The addresses come from the range that is set aside for benchmarks.
func address(link, node int) string { return fmt.Sprintf("198.18.%d.%d", link, node+1) }

func hostsFile() string {
	text := "127.0.0.1 localhost\n"
	for node, host := range Hosts {
		text += address(0, node) + " " + host + "\n"
	}
	return text
}

// connect joins the network namespaces of two processes.
func connect(pids []int) error {
	for _, link := range links {
		attributes := netlink.NewLinkAttrs()
		attributes.Name, attributes.Namespace = link.name, netlink.NsPid(pids[0])
		pair := netlink.NewVeth(attributes)
		pair.PeerName, pair.PeerNamespace = link.name, netlink.NsPid(pids[1])
		if err := netlink.LinkAdd(pair); err != nil {
			return fmt.Errorf("cannot make a veth link: %w", err)
		}
	}
	for node, pid := range pids {
		if err := configure(node, pid); err != nil {
			return fmt.Errorf("cannot set up the links of %s: %w", Hosts[node], err)
		}
	}
	return nil
}

func configure(node, pid int) error {
	namespace, err := netns.GetFromPid(pid)
	if err != nil {
		return err
	}
	defer namespace.Close()
	handle, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer handle.Close()

	if err := handle.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}); err != nil {
		return err
	}
	for i, link := range links {
		device, err := handle.LinkByName(link.name)
		if err != nil {
			return err
		}
		addr, err := netlink.ParseAddr(address(i, node) + "/24")
		if err != nil {
			return err
		}
		rate := link.megabits * 1e6 / 8
		shaper := &netlink.Tbf{
			QdiscAttrs: netlink.QdiscAttrs{LinkIndex: device.Attrs().Index, Handle: netlink.MakeHandle(1, 0), Parent: netlink.HANDLE_ROOT},
			Rate:       rate, Buffer: netlink.Xmittime(rate, burstBytes), Limit: queueBytes,
		}
		if err := errors.Join(handle.AddrAdd(device, addr), handle.QdiscAdd(shaper), handle.LinkSetUp(device)); err != nil {
			return fmt.Errorf("%s: %w", link.name, err)
		}
	}
	return nil
}
