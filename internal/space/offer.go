package space

import (
	"maps"
	"slices"
)

// Offer is what one source of knobs, such as an MPI library or the nodes' kernels, can tune here.
type Offer struct {
	Knobs   Space     `json:"knobs"`
	LeftOut []LeftOut `json:"left_out,omitempty"`
	// Early lists configurations that are worth trying before the model has data.
	Early []Config `json:"early,omitempty"`
}

// LeftOut explains why a knob is not on offer.
type LeftOut struct {
	Knob   Name   `json:"knob"`
	Reason string `json:"reason"`
}

// Add appends another offer, whose conditions may name the knobs of this one.
func (o *Offer) Add(other Offer) {
	o.Knobs = append(o.Knobs, other.Knobs...)
	o.LeftOut = append(o.LeftOut, other.LeftOut...)
	o.Early = append(o.Early, other.Early...)
}

// Filter returns the knobs that keep accepts, but for those that depend on one that it does not.
func (o Offer) Filter(keep func(Knob) bool) Offer {
	var kept Offer
	lacks := func(name Name) bool { return !slices.Contains(kept.Knobs.Names(), name) }
	for _, k := range o.Knobs {
		if keep(k) && !slices.ContainsFunc(k.When, func(c Condition) bool { return lacks(c.Knob) }) {
			kept.Knobs = append(kept.Knobs, k)
		}
	}
	for _, early := range o.Early {
		if changes := kept.Knobs.Changes(early); len(changes) > 0 {
			kept.Early = append(kept.Early, changes)
		}
	}
	return kept
}

// RuleOut returns the knob with every value ruled out but its default and those that are spared.
func (k Knob) RuleOut(reason string, spared []Value) Knob {
	reasons := map[Value]string{}
	for _, value := range k.Values {
		if value != k.Default && !slices.Contains(spared, value) {
			reasons[value] = reason
		}
	}
	maps.Copy(reasons, k.RuledOut)
	k.RuledOut = reasons
	return k
}
