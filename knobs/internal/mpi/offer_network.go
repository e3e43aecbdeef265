package mpi

import (
	"slices"

	"autotune/internal/inventory"
	"autotune/internal/space"
)

const eagerAbout = "the largest message, in bytes, that is sent without asking the receiver first"

func (k *Knobs) offerOneNode() {
	for _, knob := range []space.Name{space.Fabric, space.Rails, transportKnob} {
		k.leaveOut(knob, "the ranks share one node, or %s can be pointed at none of the nodes' networks", k.library)
	}
	if k.sharedEager == "" {
		k.leaveOut(eagerKnob, "%s has no such variable for shared memory", k.library)
		return
	}
	k.add(space.Knob{
		Name: eagerKnob, About: eagerAbout, Values: []space.Value{space.Unset, "1024", "8192", "32768"},
		Ordered: true, Log: true, Relevance: 0.5,
	})
}

// offerNetwork puts transport between fabric and rails, since not every transport can stripe.
func (k *Knobs) offerNetwork() {
	shared := k.fabrics.Offer(space.Unset)
	fabric, _ := shared.Knobs.Find(space.Fabric)
	k.add(fabric)
	k.offer.LeftOut = append(k.offer.LeftOut, shared.LeftOut...)
	k.offerTransport()
	if railCount, ok := shared.Knobs.Find(space.Rails); ok {
		k.offerRails(railCount)
	}

	if when, some := k.whenTransport(func(t transport) bool { return t.eager != "" }); some {
		values := []space.Value{space.Unset, "4096", "32768", "262144", "1048576"}
		if k.rdma {
			values = []space.Value{space.Unset, "4096", "16384", "65536", "262144"}
		}
		k.add(space.Knob{Name: eagerKnob, About: eagerAbout, Values: values, Ordered: true, Log: true, When: when, Relevance: 0.6})
	} else {
		k.leaveOut(eagerKnob, "no transport of %s here has an eager limit that can be set", k.library)
	}
	k.offerEarly(shared.Early)
}

// choices are the transports of the kind of network that the library prefers. Beside RDMA,
// IP is only ever the slow way round, and one transport is enough to show it.
func (k *Knobs) choices() []transport {
	return slices.DeleteFunc(slices.Clone(k.transports), func(t transport) bool { return t.rdma != k.rdma })
}

func (k *Knobs) preferred(network inventory.Network) bool {
	return (network.Kind == inventory.RDMA) == k.rdma
}

func (k *Knobs) offerTransport() {
	choices := k.choices()
	if len(choices) == 1 {
		k.leaveOut(transportKnob, "%s has only %s for these networks", k.library, choices[0].name)
		return
	}
	knob := space.Knob{Name: transportKnob, About: "the layer that moves the messages, with no fallback", Values: []space.Value{space.Unset}, Relevance: 0.7}
	for _, t := range choices {
		knob.Values = append(knob.Values, t.name)
	}
	knob.When = k.whenPreferred()
	k.add(knob)
}

// whenPreferred holds while the fabric is one that the choices drive.
func (k *Knobs) whenPreferred() []space.Condition {
	fabric, _ := k.offer.Knobs.Find(space.Fabric)
	over := slices.DeleteFunc(slices.Clone(fabric.Values), func(name space.Value) bool {
		return name != space.Unset && !k.preferred(k.Rails(space.Config{space.Fabric: name})[0])
	})
	if len(over) == len(fabric.Values) {
		return nil
	}
	return []space.Condition{{Knob: space.Fabric, Values: over}}
}

// whenTransport returns the conditions under which the transport in use is able, and whether any is.
func (k *Knobs) whenTransport(able func(transport) bool) (when []space.Condition, some bool) {
	var names []space.Value
	for i, t := range k.choices() {
		if able(t) && i == 0 {
			names = append(names, space.Unset)
		}
		if able(t) {
			names = append(names, t.name)
		}
	}
	switch {
	case !slices.ContainsFunc(k.transports, func(t transport) bool { return !able(t) }):
	case len(k.choices()) > 1:
		when = []space.Condition{{Knob: transportKnob, Values: names}}
	default:
		when = k.whenPreferred()
	}
	return when, names != nil
}

func (k *Knobs) offerRails(knob space.Knob) {
	when, some := k.whenTransport(func(t transport) bool { return t.stripes })
	if !some {
		k.leaveOut(space.Rails, "no transport of %s here stripes over several rails", k.library)
		return
	}
	// Left unset, the transport is the first that can carry the rails.
	if when != nil && when[0].Values[0] != space.Unset {
		when[0].Values = slices.Insert(when[0].Values, 0, space.Unset)
	}
	knob.When = append(knob.When, when...)
	k.add(knob)

	choices := k.choices()
	at := slices.IndexFunc(choices, func(t transport) bool { return t.policy != "" })
	if at < 0 {
		k.leaveOut(policyKnob, "%s has one way of sharing messages between these rails", k.library)
		return
	}
	when, _ = k.whenTransport(func(t transport) bool { return t.policy == choices[at].policy })
	k.add(space.Knob{
		Name: policyKnob, About: "how messages are shared between the rails", Values: []space.Value{space.Unset, choices[at].policy},
		When: append(when, space.Condition{Knob: space.Rails, Values: knob.Values[1:]}), Relevance: 0.2,
	})
}

// offerEarly tries the fast fabrics first, widest first, and then each other transport on the best of them.
func (k *Knobs) offerEarly(fabrics []space.Config) {
	rank := func(c space.Config) int {
		first := k.Rails(c)[0]
		at := slices.IndexFunc(k.networks, func(n inventory.Network) bool { return n.Name == first.Name })
		if !k.preferred(first) {
			at += len(k.networks)
		}
		return at
	}
	slices.SortStableFunc(fabrics, func(a, b space.Config) int { return rank(a) - rank(b) })
	best := fabrics[0]
	early := slices.DeleteFunc(slices.Clone(fabrics), func(c space.Config) bool {
		first := k.Rails(c)[0]
		return c[space.Fabric] != best[space.Fabric] && (first.HostNames || !k.preferred(first))
	})
	for _, t := range k.choices()[1:] {
		other := space.Config{space.Fabric: best[space.Fabric], transportKnob: t.name}
		if width, striped := best[space.Rails]; striped {
			other[space.Rails] = width
		}
		early = append(early, other)
	}
	seen := map[string]bool{}
	for _, config := range early {
		config = k.offer.Knobs.Changes(config)
		p, err := k.path(config)
		if key := string(p.name) + " " + commas(p.route.names); err == nil && !seen[key] {
			seen[key] = true
			k.offer.Early = append(k.offer.Early, config)
		}
	}
}
