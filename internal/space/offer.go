package space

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
