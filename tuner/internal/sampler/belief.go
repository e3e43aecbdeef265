package sampler

import (
	"math"
	"slices"

	"autotune/tuner/internal/gp"
	"autotune/tuner/internal/grid"
)

var (
	// searchSamples is the size of the ensemble behind a proposal, and finalSamples behind an answer.
	searchSamples = 5.0
	finalSamples  = 40.0
	// changePrice is what a change must be expected to earn, in log cost, to enter the leader.
	changePrice = 0.003
	// failurePrice weighs the risk of failure against log cost.
	failurePrice = 0.3
	mostMoves    = 160.0
	kneeMargin   = 0.25
	kneeWidth    = 0.25
)

// belief is what the runs so far say.
type belief struct {
	*gp.Posterior
	outcomes []Outcome
	samples  int
	warp     warp
	hazard   hazard
}

// warp compresses log costs above a knee. How bad a bad run was says little about the best,
// and would otherwise set the scale of the whole model.
type warp struct{ knee float64 }

func (w warp) apply(y float64) float64 {
	if y <= w.knee {
		return y
	}
	return w.knee + kneeWidth*math.Log1p((y-w.knee)/kneeWidth)
}

func (w warp) undo(y float64) float64 {
	const mostWidths = 4 // an uncertain prediction must not grow without bound
	if y <= w.knee {
		return y
	}
	return w.knee + kneeWidth*math.Expm1(min((y-w.knee)/kneeWidth, mostWidths))
}

// believe fits the model, unless that has been done with as many samples since the last run.
func (s *Sampler) believe(samples int) *belief {
	if s.belief != nil && s.belief.samples >= samples {
		return s.belief
	}
	b := &belief{outcomes: s.outcomes(), samples: samples}
	var observed []gp.Observation
	var costs []float64
	for i, o := range b.outcomes {
		if !o.Failed {
			observed = append(observed, gp.Observation{Point: o.Point, Y: o.LogCost, AtLeast: o.Cut, Block: o.Block, Time: i})
			costs = append(costs, o.LogCost)
		}
	}
	slices.Sort(costs)
	b.warp.knee = costs[len(costs)/4] + max(kneeMargin, 2.5*s.noise)
	for i := range observed {
		observed[i].Y = b.warp.apply(observed[i].Y)
	}
	b.Posterior, b.hazard = s.model.Fit(observed, samples), newHazard(s.grid, b.outcomes)
	s.belief, s.noise = b, b.Noise()
	s.leader = s.climb(s.start())
	return b
}

// price is what a point costs beyond its predicted log cost.
func (s *Sampler) price(p grid.Point) float64 {
	return changePrice*float64(len(s.grid.Changed(p))) + failurePrice*s.belief.hazard.risk(p)
}

// start returns the most promising of the last leader and the fastest runs.
func (s *Sampler) start() grid.Point {
	const fastest = 8
	done := slices.DeleteFunc(slices.Clone(s.belief.outcomes), func(o Outcome) bool { return o.Failed })
	slices.SortStableFunc(done, func(a, b Outcome) int { return int(math.Copysign(1, a.LogCost-b.LogCost)) })
	var jumps []grid.Move
	for _, o := range done[:min(fastest, len(done))] {
		jumps = append(jumps, grid.Between(s.leader, o.Point, 0))
	}
	p, _ := s.descend(s.leader, jumps)
	return p
}

// climb follows the posterior mean to a point that no move improves.
func (s *Sampler) climb(p grid.Point) grid.Point {
	for moved := true; moved; {
		p, moved = s.descend(p, s.grid.Moves(p, 2*int(mostMoves), s.rng))
	}
	return p
}

// descend takes the best of the moves, if any is better than staying.
func (s *Sampler) descend(p grid.Point, moves []grid.Move) (best grid.Point, moved bool) {
	best, least := p, s.price(p)-1e-9
	for i, change := range s.belief.Means(p, moves)[1:] {
		if change >= least {
			continue
		}
		if total := change + s.price(moves[i].To); total < least {
			best, least, moved = moves[i].To, total, true
		}
	}
	return best, moved
}

// change returns the mean and standard deviation of entry i of a prediction, in true log cost.
func (w warp) change(l gp.Local, i int) (mean, spread float64) {
	at, step := l.Mean[0]+l.Mean[i], l.Spread(i)
	return w.undo(at) - w.undo(l.Mean[0]), max(step, (w.undo(at+step)-w.undo(at-step))/2)
}
