package study

import "autotune/internal/space"

// Variable is one line of a job's environment.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Remove says that the variable must not be set at all.
	Remove bool `json:"remove,omitempty"`
	// Knob is the one that the line serves. It is empty for plumbing, such as forwarding to remote ranks.
	Knob   space.Name `json:"knob,omitempty"`
	Reason string     `json:"reason,omitempty"`
	// Inferred says that the variable's reader never ran: the value follows from another engine's result.
	Inferred bool `json:"inferred,omitempty"`
	// Devices lists the interfaces ("ib0") and adapter ports ("mlx5_0:1") that the value relies on.
	Devices []string `json:"devices,omitempty"`
}
