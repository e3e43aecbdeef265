package mpi

import (
	"time"

	"autotune/internal/study"
	"autotune/workloads/internal/step"
)

// item is one pattern at one size.
type item struct {
	pattern step.Pattern
	size    int
	compute time.Duration
}

// timing is what a driver found for an item.
type timing struct {
	seconds float64
	// operations is the least number that ran.
	operations int64
	// composed says that the time was worked out from another pattern's.
	composed bool
}

// plan lists the distinct items of some phases, with how often a step has each.
type plan struct {
	items  []item
	counts map[item]int
}

func newPlan(phases []step.Phase) plan {
	p := plan{counts: map[item]int{}}
	add := func(it item, count int) {
		if _, known := p.counts[it]; !known {
			p.items = append(p.items, it)
		}
		p.counts[it] += count
	}
	for _, phase := range phases {
		for _, size := range phase.Sizes {
			add(item{phase.Pattern, size, phase.Compute}, phase.Count)
			if phase.Pattern == step.Overlap {
				add(item{pattern: step.Exchange, size: size}, phase.Count)
			}
		}
	}
	return p
}

func phaseTimes(phases []step.Phase, timings map[item]timing) []study.PhaseTime {
	times := make([]study.PhaseTime, len(phases))
	for i, phase := range phases {
		t := study.PhaseTime{Workload: phase.Workload, Name: phase.Name, Engine: Name}
		var alone float64
		for _, size := range phase.Sizes {
			found := timings[item{phase.Pattern, size, phase.Compute}]
			t.Seconds += found.seconds * float64(phase.Count)
			t.Composed = t.Composed || found.composed
			alone += timings[item{pattern: step.Exchange, size: size}].seconds * float64(phase.Count)
		}
		if phase.Pattern == step.Overlap && !t.Composed {
			computing := phase.Compute.Seconds() * float64(phase.Count*len(phase.Sizes))
			t.Seconds = max(t.Seconds-computing, 1e-9)
			t.Overlap = new(step.OverlapDegree(alone, t.Seconds, computing))
		}
		times[i] = t
	}
	return times
}

// layout is how the patterns see a job. On a single node, each rank counts as a node.
type layout struct{ nodes, ppn int }

func (l layout) ranks() int { return l.nodes * l.ppn }

// crossing is the least number of bytes that one operation sends between nodes, whatever the algorithm.
func (l layout) crossing(it item) int64 {
	messages := map[step.Pattern]int{
		step.PingPong:  l.nodes / 2 * 2 * l.ppn,
		step.Exchange:  2 * l.ranks(),
		step.Shift:     l.ranks(),
		step.Overlap:   2 * l.ranks(),
		step.Stream:    l.nodes / 2 * l.ppn,
		step.Allreduce: l.nodes,
		step.Broadcast: l.nodes - 1,
		step.Gather:    (l.nodes - 1) * l.ppn,
		step.AllToAll:  (l.ranks() - l.ppn) * l.ranks(),
	}[it.pattern]
	return int64(messages) * int64(it.size)
}
