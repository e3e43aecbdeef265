package sampler

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"autotune/tuner/internal/grid"
)

// Race searches a space that is small enough to run in full. It repeats every configuration
// that may still be the fastest, and assumes nothing about how the knobs combine.
type Race struct {
	sampler *Sampler
	field   []grid.Point
}

// NewRace returns a race over the outcomes told to s, or nil if the space has more than limit configurations.
func (s *Sampler) NewRace(limit int) *Race {
	if field := s.grid.All(limit); field != nil {
		return &Race{s, field}
	}
	return nil
}

type entrant struct {
	point grid.Point
	costs []float64
	// runs includes the failed ones.
	runs int
}

// cost damps a slow run, which is mostly another program's doing, by averaging the mean and the least.
func (e entrant) cost() float64 {
	if len(e.costs) == 0 {
		return math.Inf(1)
	}
	return (stat.Mean(e.costs, nil) + slices.Min(e.costs)) / 2
}

// standings returns the field, and its fastest member.
func (r *Race) standings() (all []entrant, first entrant) {
	outcomes := r.sampler.outcomes()
	// Each block is set against its first run of the baseline.
	offsets := map[int]float64{}
	for _, o := range slices.Backward(outcomes) {
		if !o.Failed && slices.Equal(o.Point, r.field[0]) {
			offsets[o.Block] = o.LogCost
		}
	}
	for i, p := range r.field {
		e := entrant{point: p}
		for _, o := range outcomes {
			if !slices.Equal(o.Point, p) {
				continue
			}
			e.runs++
			if !o.Failed {
				e.costs = append(e.costs, o.LogCost-offsets[o.Block])
			}
		}
		if all = append(all, e); i == 0 || e.cost() < first.cost() {
			first = e
		}
	}
	return all, first
}

// Next returns up to n configurations to run, and none once the race is decided.
func (r *Race) Next(n int) []grid.Point {
	const fewestRuns, beaten, tie = 2, 2.5, 0.01
	all, first := r.standings()
	noise := r.sampler.Leader().Noise
	rivals := 0
	all = slices.DeleteFunc(all, func(e entrant) bool {
		if slices.Equal(e.point, first.point) {
			return false
		}
		doubt := beaten * noise * math.Sqrt(1/float64(len(e.costs))+1/float64(len(first.costs)))
		behind := e.cost() - first.cost()
		if e.runs < fewestRuns {
			doubt += math.Log(2) // one run may have strayed
		}
		out := e.runs > 0 && (len(e.costs) == 0 || behind+tie > doubt)
		if !out {
			rivals++
		}
		return out
	})
	if rivals == 0 {
		return nil
	}
	slices.SortStableFunc(all, func(a, b entrant) int { return a.runs - b.runs })
	var next []grid.Point
	for _, e := range all[:min(n, len(all))] {
		next = append(next, e.point)
	}
	return next
}

// Finalist returns the fastest configuration, without the changes that have not shown their worth.
func (r *Race) Finalist() Forecast {
	_, first := r.standings()
	return r.sampler.Trimmed(first.point)
}
