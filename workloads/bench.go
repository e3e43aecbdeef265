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

// isNamed allows for several MPI libraries, each of which has its own knobs, such as "mpich.wait".
func isNamed(full, name space.Name) bool {
	return strings.HasSuffix("."+string(full), "."+string(name))
}

func named(knobs space.Space, name space.Name) space.Space {
	return slices.DeleteFunc(slices.Clone(knobs), func(k space.Knob) bool { return !isNamed(k.Name, name) })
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
	if b.engineName == mpi.Name { // the verbs engine says so itself
		notes = append(notes, step.IPoIBNotes(b.options.Inventory)...)
	}
	return notes
}

// rails returns the networks that a configuration asks for, and none where it leaves that to a library.
func (b *Bench) rails(config space.Config) []inventory.Network {
	fabrics, err := knobs.NewFabrics(b.options.Inventory)
	if err != nil {
		return nil
	}
	asked := space.Config{space.Fabric: config[space.Fabric]}
	for name, value := range config {
		if isNamed(name, space.Rails) {
			asked[space.Rails] = value
		}
	}
	return fabrics.Rails(asked)
}

// Close frees the engine.
func (b *Bench) Close() error {
	if b.engine == nil {
		return nil
	}
	return b.engine.Close()
}
