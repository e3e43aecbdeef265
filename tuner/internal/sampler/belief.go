package sampler

import (
	"cmp"
	"slices"

	"autotune/tuner/internal/gp"
	"autotune/tuner/internal/grid"
)

const (
	// changePrice is what a change must be expected to earn, in log cost, to enter the leader.
	changePrice = 0.002
	// failurePrice weighs the risk of failure against log cost.
	failurePrice = 0.3
	// mostMoves is the number of moves that a proposal weighs, unless the knobs alone have more.
	mostMoves = 130
)

// belief is what the runs so far say.
type belief struct {
	*gp.Posterior
	outcomes []Outcome
	samples  int
	hazard   hazard
}

// glance fits the model for a proposal, with as many samples as keep that to a few hundredths of a second.
func (s *Sampler) glance() *belief {
	const fewest, most, work = 6, 10, 60_000
	return s.believe(min(max(work/(s.runs*s.runs), fewest), most))
}

// ponder fits the model for an answer.
func (s *Sampler) ponder() *belief {
	const samples = 48
	return s.believe(samples)
}

// believe fits the model, unless that has been done with as many samples since the last run.
func (s *Sampler) believe(samples int) *belief {
	if s.belief != nil && s.belief.samples >= samples {
		return s.belief
	}
	b := &belief{outcomes: s.outcomes(), samples: samples}
	var observed []gp.Observation
	for i, o := range b.outcomes {
		if !o.Failed {
			observed = append(observed, gp.Observation{Point: o.Point, Y: o.LogCost, AtLeast: o.Cut, Block: o.Block, Time: i})
		}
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
	slices.SortStableFunc(done, func(a, b Outcome) int { return cmp.Compare(a.LogCost, b.LogCost) })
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
		p, moved = s.descend(p, s.grid.Moves(p, 2*mostMoves, s.rng))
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
