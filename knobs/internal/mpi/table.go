package mpi

import (
	"regexp"
	"slices"

	"autotune/internal/inventory"
	"autotune/internal/space"
)

// The knobs that the tables spell, beside space.Fabric and space.Rails.
const (
	transportKnob space.Name = "transport"
	policyKnob    space.Name = "rail_policy"
	eagerKnob     space.Name = "eager_limit"
	waitKnob      space.Name = "wait"
	progressKnob  space.Name = "progress"
)

// table is all that autotune knows about one generation of one library.
type table struct {
	// transports come in the library's own order of preference.
	transports []transport
	// sharedEager is the eager limit between ranks of one node.
	sharedEager    string
	wait, progress toggle
	algorithmTable
	// report makes the library say what it chose.
	report []setting
	// stale matches a NAME=VALUE that this generation ignores.
	stale *regexp.Regexp
	// untried says that the table comes from documentation and logs.
	untried bool
}

// transport is one way to reach other nodes. A name may have one entry for IP and one for RDMA.
type transport struct {
	name space.Value
	rdma bool
	// driver begins the names of the only adapters that it drives.
	driver string
	// renamed are more adapters that it drives, to which udev gave names such as ibp6s0.
	renamed []string
	// anyNames says that it can be pointed at a network whose devices have different names on different nodes.
	anyNames bool
	stripes  bool
	// choose selects it and forbids any fallback. point then sends it over a route.
	choose []setting
	point  func(route) []setting
	// eager is the variable for its eager limit.
	eager string
	// policy is its other way of sharing messages between rails, and spread spells that.
	policy space.Value
	spread func(route) []setting
	// expect is what the library may report.
	expect map[topic][]string
}

// route is the rails of one configuration.
type route struct {
	rails []inventory.Network
	// names are the rails' devices, on all nodes together, and subnets tells IP rails apart without them.
	names, subnets []string
}

func (r route) first() inventory.End { return r.rails[0].Ends[0] }

func (r route) adapters() []string {
	var adapters []string
	for _, rail := range r.rails {
		if name := rail.Ends[0].Adapter; !slices.Contains(adapters, name) {
			adapters = append(adapters, name)
		}
	}
	return adapters
}

// toggle is a knob with two values, the first of which is the library's default. A library without it has no variable.
type toggle struct {
	variable string
	off, on  space.Value
	// also goes with on.
	also []setting
	// absent says why the library has no such knob.
	absent string
}

// setting is a variable, or with no value the removal of one.
type setting struct {
	name, value string
	// counts says that it serves the rails knob.
	counts bool
}

func set(name, value string) setting { return setting{name: name, value: value} }

func remove(name string) setting { return setting{name: name} }

func count(name, value string) setting { return setting{name: name, value: value, counts: true} }
