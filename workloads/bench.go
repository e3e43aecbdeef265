package workloads

import (
	"maps"
	"slices"
	"strings"

	"autotune/internal/inventory"
	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/knobs"
	"autotune/workloads/internal/mpi"
	"autotune/workloads/internal/step"
	"autotune/workloads/internal/tcp"
)

// Bench measures workloads on one set of nodes, one run at a time.
type Bench struct {
	options    Options
	engineName string
	// engine runs the message phases, and is nil if there are none.
	engine   step.Engine
	messages []step.Phase
	// tcp runs the io phases on storage.
	tcp     tcp.Runner
	storage inventory.Network
	io      []step.Phase
	notes   []string
	pace    pace
}

// Engine names the engine that runs the message phases: "mpi", "verbs" or "tcp".
func (b *Bench) Engine() string { return b.engineName }

// Library identifies the MPI library that a configuration runs with, and is zero under any other engine.
func (b *Bench) Library(config space.Config) study.Library {
	if engine, ok := b.engine.(*mpi.Engine); ok {
		return engine.Library(config)
	}
	return study.Library{}
}

// Offer returns the job knobs.
func (b *Bench) Offer() space.Offer {
	if b.engine == nil {
		const reason = "the workload has only io phases, which job knobs never move"
		return space.Offer{LeftOut: []space.LeftOut{{Knob: space.Fabric, Reason: reason}, {Knob: space.Rails, Reason: reason}}}
	}
	offer := b.engine.Offer()
	// An overlap is reported for each way of waiting and making progress, so each must be tried alone.
	if slices.ContainsFunc(b.messages, func(p step.Phase) bool { return p.Pattern == step.Overlap }) {
		var alone []space.Config
		for _, knob := range slices.Concat(named(offer.Knobs, "wait"), named(offer.Knobs, "progress")) {
			alone = append(alone, eachAlone(offer.Knobs, knob)...)
		}
		offer.Early = append(alone, offer.Early...)
	}
	return offer
}

// named returns the knobs of a name. With several MPI libraries each has its own, such as "mpich.wait".
func named(knobs space.Space, name space.Name) space.Space {
	return slices.DeleteFunc(slices.Clone(knobs), func(k space.Knob) bool { return !strings.HasSuffix("."+string(k.Name), "."+string(name)) })
}

// eachAlone returns a configuration for each value of a knob, with no other change than it takes to make the knob active.
func eachAlone(knobs space.Space, knob space.Knob) (configs []space.Config) {
	base := space.Config{}
	for _, condition := range knob.When {
		if !slices.Contains(condition.Values, knobs.Resolve(base)[condition.Knob]) && len(condition.Values) > 0 {
			base[condition.Knob] = condition.Values[0]
		}
	}
	for _, value := range knob.Values {
		config := maps.Clone(base)
		if config[knob.Name] = value; len(knobs.Changes(config)) > 0 {
			configs = append(configs, config)
		}
	}
	return configs
}

// Variables spells a resolved configuration for a job's environment, together with extra and whatever carries both to remote ranks.
func (b *Bench) Variables(config space.Config, extra []study.Variable) []study.Variable {
	if b.engine == nil {
		return extra
	}
	return b.engine.Variables(config, extra)
}

// Notes returns the sentences that a result from this bench must carry.
func (b *Bench) Notes() []string {
	notes := slices.Clone(b.notes)
	if engine, ok := b.engine.(interface{ Notes() []string }); ok {
		notes = append(notes, engine.Notes()...)
	}
	if b.engineName != tcp.Name && slices.ContainsFunc(b.options.Inventory.Networks, isRDMA) &&
		slices.ContainsFunc(b.options.Inventory.Networks, func(n inventory.Network) bool { return n.Kind == inventory.IPoIB }) {
		note := "Messages on an RDMA port travel on verbs, around the IP stack, so IPoIB mode, IPoIB MTU and TCP settings cannot affect them."
		if len(b.io) > 0 {
			note += " Those settings move only what travels on TCP, such as the io phases."
		}
		notes = append(notes, note)
	}
	return notes
}

// IPUse says when the workloads send IP traffic on a network, which is when that network's IP settings can matter.
type IPUse struct {
	Network inventory.Network
	// Fabrics lists the values of the fabric knob under which they do. It is nil if they always do.
	Fabrics []space.Value
}

// IPUses lists the networks whose IP settings can affect the workloads.
func (b *Bench) IPUses() []IPUse {
	fabrics := map[string][]space.Value{}
	offer := b.Offer()
	knob, _ := offer.Knobs.Find(space.Fabric)
	for _, value := range knob.Values {
		networks := b.rails(space.Config{space.Fabric: value, space.Rails: allRails})
		// Left to itself, a library takes RDMA if it can, and otherwise any IP network.
		if value == space.Unset && !slices.ContainsFunc(b.options.Inventory.Networks, isRDMA) {
			networks = b.options.Inventory.Networks
		}
		for _, network := range networks {
			fabrics[network.Name] = append(fabrics[network.Name], value)
		}
	}
	var uses []IPUse
	for _, network := range b.options.Inventory.Networks {
		switch values := fabrics[network.Name]; {
		case isRDMA(network):
		case len(b.io) > 0 && network.Name == b.storage.Name, len(values) > 0 && len(values) == len(knob.Values):
			uses = append(uses, IPUse{Network: network})
		case len(values) > 0:
			uses = append(uses, IPUse{network, values})
		}
	}
	return uses
}

// allRails asks for more rails than any fabric has.
const allRails space.Value = "1000"

// rails returns the networks that a configuration asks for, and none where it leaves that to a library.
func (b *Bench) rails(config space.Config) []inventory.Network {
	fabrics, err := knobs.NewFabrics(b.options.Inventory)
	if err != nil {
		return nil
	}
	return fabrics.Rails(config)
}

// Close frees the engine.
func (b *Bench) Close() error {
	if b.engine == nil {
		return nil
	}
	return b.engine.Close()
}
