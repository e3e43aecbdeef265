package step

import "time"

// Phase is Count operations of a pattern at each of Sizes.
type Phase struct {
	Workload string
	Name     string
	Kind     Kind
	Pattern  Pattern
	// Sizes are in bytes.
	Sizes []int
	Count int
	// Compute is how long an overlap operation computes.
	Compute time.Duration
}
