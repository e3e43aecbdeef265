package sysfs

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"autotune/internal/inventory"
)

// Adapters reads class/infiniband. Ports are not yet joined to their IPoIB interfaces: see Join.
func (t Tree) Adapters() []inventory.Adapter {
	openable := t.verbsDevices()
	adapters := []inventory.Adapter{}
	for _, name := range t.adapters().list() {
		dir := t.adapters().in(name)
		if !dir.exists() {
			continue
		}
		device := dir.in("device")
		adapter := inventory.Adapter{
			Name:     name,
			Driver:   family(name, dir),
			Model:    cmp.Or(dir.text("hca_type"), dir.text("board_id")),
			Firmware: dir.text("fw_ver"),
			GUID:     dir.text("node_guid"),
			Verbs:    slices.Contains(openable, name),
			Locality: device.locality(),
			PCIe:     pcieLink(device, "current"),
			MaxPCIe:  pcieLink(device, "max"),
			Ports:    []inventory.Port{},
		}
		for _, entry := range dir.in("ports").list() {
			if number, err := strconv.Atoi(entry); err == nil {
				adapter.Ports = append(adapter.Ports, readPort(dir, adapter.Driver, number))
			}
		}
		adapters = append(adapters, adapter)
	}
	return adapters
}

func (t Tree) verbsDevices() []string {
	class := folder(t).in("class", "infiniband_verbs")
	var adapters []string
	for _, name := range class.list() {
		adapters = append(adapters, class.in(name).text("ibdev"))
	}
	return adapters
}

var familyInName = regexp.MustCompile(`^(mlx[45]|hfi1|qib|mthca|i40iw|irdma|cxgb4|bnxt_re|qedr|efa|rxe|siw)`)

// family prefers the bound driver, because udev renames adapters (ibp6s0, rocep1s0f0).
func family(name string, dir folder) string {
	driver := strings.TrimPrefix(dir.in("device").target("driver"), "ib_")
	for _, hint := range []string{driver, name, dir.text("node_desc")} {
		if known := familyInName.FindString(hint); known != "" {
			return known
		}
	}
	return driver
}

func readPort(adapter folder, driver string, number int) inventory.Port {
	dir := adapter.in("ports", strconv.Itoa(number))
	port := inventory.Port{
		Number:        number,
		State:         label(dir.text("state")),
		PhysicalState: label(dir.text("phys_state")),
		LinkLayer:     dir.text("link_layer"),
		Rate:          dir.text("rate"),
		Errors:        errorCounters(dir),
	}
	port.GID, _ = netip.ParseAddr(dir.in("gids").text("0"))
	if lid, _ := dir.number("sm_lid"); lid != 0xffff {
		port.ManagerLID = lid
	}
	switch {
	case label(adapter.text("node_type")) == "RNIC" || driver == "i40iw" || driver == "siw":
		port.Transport = inventory.IWARP
	case port.LinkLayer == "Ethernet":
		port.Transport = inventory.RoCE
	case driver == "hfi1":
		port.Transport = inventory.OmniPath
	default:
		port.Transport = inventory.InfiniBand
	}
	if port.Transport.OverEthernet() {
		port.RoCE = routableGIDs(dir)
		port.Interface = cmp.Or(dir.in("gid_attrs", "ndevs").text("0"), adapter.text("parent"))
	}
	// A down port shows a meaningless rate, and software borrows the speed that its netdev claims.
	if port.State != "DOWN" && driver != "rxe" && driver != "siw" {
		port.Limit, port.Lanes = parseRate(port.Rate, port.Transport)
	}
	return port
}

// label returns the ACTIVE of "4: ACTIVE".
func label(text string) string {
	_, name, _ := strings.Cut(text, ":")
	return strings.TrimSpace(name)
}

var rateText = regexp.MustCompile(`^([0-9]{1,5}(?:\.[0-9]+)?) Gb/sec \(([0-9]{1,2})X ?(\w*)\)`)

// parseRate turns "40 Gb/sec (4X QDR)" into the bytes per second that are left after line coding.
func parseRate(text string, transport inventory.Transport) (limit float64, lanes int) {
	match := rateText.FindStringSubmatch(text)
	if match == nil {
		return 0, 0
	}
	gigabits, _ := strconv.ParseFloat(match[1], 64)
	lanes, _ = strconv.Atoi(match[2])
	if transport == inventory.InfiniBand {
		switch match[3] {
		case "", "SDR", "DDR", "QDR":
			gigabits *= 8.0 / 10
		case "FDR":
			gigabits *= 14.0625 / 14 * 64 / 66
		}
	}
	return gigabits * 1e9 / 8, lanes
}

func routableGIDs(port folder) []inventory.GID {
	var v4, v6 []inventory.GID
	for _, entry := range port.in("gids").list() {
		index, badIndex := strconv.Atoi(entry)
		address, _ := netip.ParseAddr(port.in("gids").text(entry))
		address = address.Unmap()
		if badIndex != nil || !address.IsGlobalUnicast() || port.in("gid_attrs", "types").text(entry) != "RoCE v2" {
			continue
		}
		gid := inventory.GID{Index: index, Address: address, Interface: port.in("gid_attrs", "ndevs").text(entry)}
		if address.Is4() {
			v4 = append(v4, gid)
		} else {
			v6 = append(v6, gid)
		}
	}
	return append(v4, v6...)
}

var pcieSpeed = regexp.MustCompile(`^([0-9]{1,3}(?:\.[0-9]+)?) GT/s`)

func pcieLink(device folder, which string) inventory.PCIeLink {
	match := pcieSpeed.FindStringSubmatch(device.text(which + "_link_speed"))
	lanes, _ := device.number(which + "_link_width")
	// A virtual function reports a width of 0 or 255.
	if match == nil || lanes < 1 || lanes > 32 {
		return inventory.PCIeLink{}
	}
	speed, _ := strconv.ParseFloat(match[1], 64)
	return inventory.PCIeLink{GigaTransfers: speed, Lanes: lanes}
}
