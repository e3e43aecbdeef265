package workloads

import (
	"autotune/internal/inventory"
	"autotune/internal/space"
	"autotune/knobs"
)

// NodeOptions says which networks the phases travel on, and so which node settings can matter.
func (b *Bench) NodeOptions() knobs.NodeOptions {
	options := knobs.NodeOptions{Job: b.Offer().Knobs}
	if len(b.messages) > 0 {
		options.Messages = func(config space.Config) []inventory.Network { return b.Job(config, nil).Rails }
	}
	if len(b.io) > 0 {
		options.IO = &b.storage
	}
	return options
}
