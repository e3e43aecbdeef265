package lease

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"autotune/internal/hostlist"
	"autotune/internal/inventory"
	"autotune/knobs/internal/nodeagent"
	"autotune/knobs/internal/pathprobe"
)

// Hop is a packet that must get from one node to another.
type Hop struct {
	From, To inventory.End
	Size     int
}

// Ring returns a hop from each end to the next, which takes in every node's port in both directions.
func Ring(ends []inventory.End, size int) []Hop {
	if len(ends) < 2 {
		return nil
	}
	hops := make([]Hop, len(ends))
	for i, end := range ends {
		hops[i] = Hop{end, ends[(i+1)%len(ends)], size}
	}
	return hops
}

// Storage has each host's storage servers that must stay reachable.
type Storage map[string][]pathprobe.Server

// MountsOn returns a node's network mounts that go through one of the devices, or through a VLAN on it.
func MountsOn(node inventory.Node, devices []string) []inventory.Mount {
	return slices.DeleteFunc(slices.Clone(node.Mounts), func(m inventory.Mount) bool {
		through, _ := node.Interface(m.Interface)
		return !slices.Contains(devices, m.Interface) && (through.IPoIB || !slices.Contains(devices, through.Parent))
	})
}

// Meet learns how the servers of the mounts answer while nothing has changed.
// The notes name those that do not answer at all.
func (l Lease) Meet(ctx context.Context, mounts func(host string) []inventory.Mount) (_ Storage, notes []string, _ error) {
	hosts := l.Hosts()
	servers, err := nodeagent.Meet.Each(ctx, l.cluster, func(i int) (addresses []netip.AddrPort) {
		for _, mount := range mounts(hosts[i]) {
			addresses = append(addresses, mount.Servers...)
		}
		slices.SortFunc(addresses, netip.AddrPort.Compare)
		return slices.Compact(addresses)
	})
	if err != nil {
		return nil, nil, err
	}
	storage := Storage{}
	return storage, ByHosts(hosts, func(i int) (lines []string) {
		storage[hosts[i]] = servers[i]
		for _, server := range servers[i] {
			if !server.Connects && !server.Echoes {
				lines = append(lines, fmt.Sprintf("storage server %s answers neither TCP nor ping, so it cannot be probed after a change.", server.Address))
			}
		}
		return lines
	}), nil
}

// Blockage says what did not get through. It is empty if everything did.
type Blockage struct {
	Cause string
	// Silent has the hops that carried nothing, and TooLarge those that carried only small packets.
	Silent, TooLarge []Hop
}

// Prove sends each hop's packet unfragmented, and probes the storage servers.
func (l Lease) Prove(ctx context.Context, hops []Hop, storage Storage) (Blockage, error) {
	hosts, from := l.Hosts(), map[string][]Hop{}
	for _, hop := range hops {
		from[hop.From.Host] = append(from[hop.From.Host], hop)
	}
	failures, err := nodeagent.Probe.Each(ctx, l.cluster, func(i int) nodeagent.Tests {
		tests := nodeagent.Tests{Servers: storage[hosts[i]]}
		for _, hop := range from[hosts[i]] {
			tests.Paths = append(tests.Paths, pathprobe.Path{From: hop.From.Address, To: hop.To.Address, Size: hop.Size})
		}
		return tests
	})
	if err != nil {
		return Blockage{}, err
	}
	var b Blockage
	var targets []string
	lines := ByHosts(hosts, func(i int) (lines []string) {
		for _, failure := range failures[i] {
			if failure.Path < 0 {
				lines = append(lines, failure.Cause)
				continue
			}
			hop := from[hosts[i]][failure.Path]
			if failure.TooLarge {
				b.TooLarge = append(b.TooLarge, hop)
				failure.Cause += fmt.Sprintf(" (%d bytes); check the MTU of the switch ports", hop.Size)
			} else {
				b.Silent = append(b.Silent, hop)
			}
			lines, targets = append(lines, fmt.Sprintf("on %s, %s", hop.From.Interface, failure.Cause)), append(targets, hop.To.Host)
		}
		return lines
	})
	if b.Cause = strings.Join(lines, "; "); len(targets) > 0 {
		slices.Sort(targets)
		b.Cause += fmt.Sprintf(" (towards %s)", hostlist.Fold(slices.Compact(targets)))
	}
	return b, nil
}
