package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"autotune/internal/study"
)

// carrierWait bounds the time that a driver may take to bring a link back after a change.
const carrierWait = 8 * time.Second

func findLink(device string) (netlink.Link, error) {
	link, err := netlink.LinkByName(device)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil, syscall.ENODEV
	}
	return link, err
}

func readLink(c Cell) (string, error) {
	link, err := findLink(c.Device)
	if err != nil {
		return "", err
	}
	if c.Mechanism == study.MTU {
		return strconv.Itoa(link.Attrs().MTU), nil
	}
	return strconv.Itoa(link.Attrs().TxQLen), nil
}

// writeLink sends one attribute alone. LinkModify would resend the rest, which an IPoIB link refuses halfway.
func writeLink(c Cell, value string) error {
	number, err := strconv.Atoi(value)
	if err != nil {
		return err
	}
	link, err := findLink(c.Device)
	if err != nil {
		return err
	}
	if c.Mechanism == study.MTU {
		return netlink.LinkSetMTU(link, number)
	}
	return netlink.LinkSetTxQLen(link, number)
}

// refuseBondMember keeps a bond's members alike: they change only through the bond.
func refuseBondMember(device string) error {
	link, err := findLink(device)
	if err != nil {
		return fmt.Errorf("interface %s: %w", device, err)
	}
	if _, member := link.Attrs().Slave.(*netlink.BondSlave); member {
		return fmt.Errorf("%s is a member of a bond, and must not change alone", device)
	}
	return nil
}

// sitsOnParent reports whether the link's MTU cannot exceed its parent's, and falls with it.
func sitsOnParent(link netlink.Link) bool {
	return link.Attrs().NetNsID < 0 && (link.Type() == "vlan" || link.Type() == "macvlan")
}

func vlansOn(device string) []string {
	parent, err := findLink(device)
	if err != nil {
		return nil
	}
	links, _ := netlink.LinkList() // an interrupted dump still has most links
	var names []string
	for _, link := range links {
		if sitsOnParent(link) && link.Attrs().ParentIndex == parent.Attrs().Index {
			names = append(names, link.Attrs().Name)
		}
	}
	return names
}

// largestMTU returns the most that a device claims to take. The netlink package does not parse IFLA_MAX_MTU.
func largestMTU(device string) (int, error) {
	link, err := findLink(device)
	if err != nil {
		return 0, err
	}
	if sitsOnParent(link) {
		parent, err := netlink.LinkByIndex(link.Attrs().ParentIndex)
		if err != nil {
			return 0, err
		}
		return parent.Attrs().MTU, nil
	}
	header := nl.NewIfInfomsg(unix.AF_UNSPEC)
	header.Index = int32(link.Attrs().Index)
	request := nl.NewNetlinkRequest(unix.RTM_GETLINK, unix.NLM_F_ACK)
	request.AddData(header)
	replies, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWLINK)
	if err != nil {
		return 0, err
	}
	for _, reply := range replies {
		attributes, err := nl.ParseRouteAttrAsMap(reply[header.Len():])
		if err != nil {
			return 0, err
		}
		if limit := attributes[unix.IFLA_MAX_MTU].Value; len(limit) == 4 && binary.NativeEndian.Uint32(limit) > 0 {
			return int(binary.NativeEndian.Uint32(limit)), nil
		}
	}
	return 65535, nil
}

// Settle waits until the devices of the cells have their carrier back. Before that, an IPoIB
// interface shows an MTU that it will not keep.
func (k Kernel) Settle(cells []Cell) {
	deadline := time.Now().Add(carrierWait)
	seen := map[string]bool{"": true}
	for _, c := range cells {
		for !seen[c.Device] && time.Now().Before(deadline) {
			link, err := findLink(c.Device)
			if err != nil || link.Attrs().Flags&net.FlagUp == 0 || link.Attrs().RawFlags&unix.IFF_LOWER_UP != 0 {
				seen[c.Device] = true
			} else {
				time.Sleep(20 * time.Millisecond)
			}
		}
	}
}
