package mpi

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"autotune/internal/inventory"
	"autotune/internal/space"
	"autotune/knobs/internal/rails"
)

// Use says what a job does, so that only knobs that can matter to it are offered.
type Use struct {
	// Ranks is zero if unknown.
	Ranks int
	// Collectives has the sizes, in bytes, of each collective that the job calls. It is nil if that is unknown.
	Collectives map[Collective][]int
	// Overlaps says that the job computes while messages are under way.
	Overlaps bool
}

// Knobs is what one library can tune on one set of nodes.
type Knobs struct {
	library *Library
	table
	use Use
	// networks are those that some transport can use, the fastest first. There are none on a single node.
	networks []inventory.Network
	// interfaces are the first node's, in its kernel's order.
	interfaces []inventory.Interface
	// rdma says that some of them are RDMA ports, which a library prefers.
	rdma     bool
	fabrics  rails.Fabrics
	offer    space.Offer
	failed   []space.LeftOut
	measured ruleState
}

// Knobs returns the library's knobs for the nodes of an inventory.
func (l *Library) Knobs(inv *inventory.Inventory, use Use) *Knobs {
	k := &Knobs{library: l, table: l.table(), use: use}
	if !inv.OneStack() {
		k.networks, k.interfaces = slices.Clone(inv.Networks), inv.Nodes[0].Interfaces
		k.findRenamed(inv.Nodes[0].Adapters)
	}
	k.build()
	return k
}

// findRenamed leaves PSM out, since that needs the number in an adapter's usual name.
func (k *Knobs) findRenamed(adapters []inventory.Adapter) {
	for i, t := range k.transports {
		for _, adapter := range adapters {
			if t.driver == "mlx" && strings.HasPrefix(adapter.Driver, t.driver) {
				k.transports[i].renamed = append(k.transports[i].renamed, adapter.Name)
			}
		}
	}
}

// Offer returns the knobs. The default of each is what the user's environment gives now.
func (k *Knobs) Offer() space.Offer { return k.offer }

// Rails returns the networks that a configuration asks for, and none where it leaves that to the library.
func (k *Knobs) Rails(config space.Config) []inventory.Network { return k.fabrics.Rails(config) }

// Probes returns a configuration for each transport on offer. A library can be built with a
// transport that does not work on these nodes, and only a run can tell.
func (k *Knobs) Probes() []space.Config {
	knob, _ := k.offer.Knobs.Find(transportKnob)
	var probes []space.Config
	for _, name := range knob.Values {
		if name != space.Unset {
			probes = append(probes, space.Config{transportKnob: name})
		}
	}
	return probes
}

// Withdraw takes the transport of a failed probe off the offer.
func (k *Knobs) Withdraw(probe space.Config, cause string) {
	name := probe[transportKnob]
	k.transports = slices.DeleteFunc(k.transports, func(t transport) bool { return t.name == name && t.rdma == k.rdma })
	k.failed = append(k.failed, space.LeftOut{Knob: transportKnob + "=" + space.Name(name), Reason: "a short run with it failed: " + cause})
	k.build()
}

func (k *Knobs) build() {
	k.networks = slices.DeleteFunc(k.networks, func(n inventory.Network) bool {
		return !slices.ContainsFunc(k.transports, func(t transport) bool { return t.drives(n) })
	})
	k.transports = slices.DeleteFunc(k.transports, func(t transport) bool { return !slices.ContainsFunc(k.networks, t.drives) })
	k.rdma = slices.ContainsFunc(k.transports, func(t transport) bool { return t.rdma })
	k.fabrics = rails.Group(k.networks)
	slices.SortStableFunc(k.networks, func(a, b inventory.Network) int {
		return cmp.Or(cmp.Compare(b.Measured, a.Measured), cmp.Compare(b.Limit, a.Limit))
	})

	k.offer = space.Offer{LeftOut: slices.Clone(k.failed)}
	if len(k.networks) > 0 {
		k.offerNetwork()
	} else {
		k.offerOneNode()
	}
	k.offerToggles()
	for _, c := range collectives {
		k.offerAlgorithms(c)
	}
}

func (k *Knobs) add(knob space.Knob) {
	knob.Scope, knob.Default = space.Job, cmp.Or(knob.Default, space.Unset)
	k.offer.Knobs = append(k.offer.Knobs, knob)
}

func (k *Knobs) leaveOut(knob space.Name, format string, args ...any) {
	k.offer.LeftOut = append(k.offer.LeftOut, space.LeftOut{Knob: knob, Reason: fmt.Sprintf(format, args...)})
}

func (k *Knobs) offerToggles() {
	relevance := 0.2
	if k.use.Overlaps {
		relevance = 0.8
	}
	offer := func(name space.Name, t toggle, about string, when []space.Condition) {
		if t.variable == "" {
			k.leaveOut(name, "%s", t.absent)
			return
		}
		now := t.off
		if slices.Contains([]string{"1", "true", "yes", "on", "enable"}, os.Getenv(t.variable)) {
			now = t.on
		}
		k.add(space.Knob{Name: name, About: about, Values: []space.Value{t.off, t.on}, Default: now, When: when, Relevance: relevance})
	}
	offer(waitKnob, k.wait, "whether a rank spins or gives up its processor while it waits", nil)

	const about = "whether a thread moves messages while the program computes"
	switch when, some := k.whenTransport(func(t transport) bool { return t.name == "tcp" }); {
	case k.use.Collectives != nil && !k.use.Overlaps:
		k.leaveOut(progressKnob, "it helps only a program that computes while messages are under way, and no such phase is measured")
	case k.library.name != openMPI:
		offer(progressKnob, k.progress, about, nil)
	case some:
		offer(progressKnob, k.progress, about, when)
	default:
		k.leaveOut(progressKnob, "Open MPI has a progress thread only for TCP between nodes")
	}
}
