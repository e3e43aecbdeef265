package sampler

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"autotune/internal/study"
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

// cost is the median, since a slow run is mostly another program's doing.
func (e entrant) cost() float64 {
	n := len(e.costs)
	if n == 0 {
		return math.Inf(1)
	}
	sorted := slices.Sorted(slices.Values(e.costs))
	return (sorted[n/2] + sorted[(n-1)/2]) / 2
}

// doubt is the standard deviation of the difference between two entrants' costs.
func (e entrant) doubt(other entrant, noise float64) float64 {
	return noise * math.Sqrt(1/float64(len(e.costs))+1/float64(len(other.costs)))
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
	noise, _ := r.noise(all)
	rivals := 0
	all = slices.DeleteFunc(all, func(e entrant) bool {
		if slices.Equal(e.point, first.point) {
			return false
		}
		doubt := beaten * e.doubt(first, noise)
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

// noise pools the scatter of repeated runs. Until there are enough of those, it asks the model.
func (r *Race) noise(all []entrant) (noise, freedom float64) {
	const enough, least = 3, 0.001
	squares := 0.0
	for _, e := range all {
		if n := float64(len(e.costs)); n > 1 {
			squares, freedom = squares+(n-1)*stat.Variance(e.costs, nil), freedom+n-1
		}
	}
	f := r.sampler.Leader()
	if pooled := max(least, math.Sqrt(squares/freedom)); freedom >= enough && pooled < f.Noise {
		return pooled, freedom
	}
	return f.Noise, f.Freedom
}

// Finalist returns, of the configurations that tie with the fastest, the one with the fewest changes.
func (r *Race) Finalist() Forecast {
	all, first := r.standings()
	noise, freedom := r.noise(all)
	g, baseline, chosen := r.sampler.grid, all[0], first
	for _, e := range all {
		tolerance := max(leastWorth, min(tieScore*e.doubt(first, noise), (baseline.cost()-first.cost())/4))
		if len(e.costs) == 0 || e.cost()-first.cost() > tolerance {
			continue
		}
		if fewer := len(g.Changed(chosen.point)) - len(g.Changed(e.point)); fewer > 0 || fewer == 0 && e.cost() < chosen.cost() {
			chosen = e
		}
	}
	f := r.sampler.Forecast(chosen.point)
	if f.Noise, f.Freedom = noise, freedom; len(baseline.costs) > 0 && len(g.Changed(chosen.point)) > 0 {
		f.Gain, f.Spread = baseline.cost()-chosen.cost(), baseline.doubt(chosen, noise)
	}
	return f
}

// Effects is the sampler's, but with the worth of each change taken from the runs themselves where there are any.
func (r *Race) Effects(p grid.Point) []study.Effect {
	all, _ := r.standings()
	noise, _ := r.noise(all)
	find := func(p grid.Point) entrant {
		return all[slices.IndexFunc(all, func(e entrant) bool { return slices.Equal(e.point, p) })]
	}
	effects := r.sampler.Effects(p)
	for _, m := range r.sampler.reverts(p) {
		if with, without := find(p), find(m.To); len(with.costs) > 0 && len(without.costs) > 0 {
			i := slices.IndexFunc(effects, func(e study.Effect) bool { return e.Knob == r.sampler.grid[m.Knob].Name })
			effects[i].Worth = ratio(without.cost()-with.cost(), without.doubt(with, noise))
		}
	}
	return effects
}
