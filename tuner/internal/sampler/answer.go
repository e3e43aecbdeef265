package sampler

import (
	"math"
	"slices"

	"autotune/internal/study"
	"autotune/tuner/internal/grid"
)

// Forecast is the model's view of one configuration.
type Forecast struct {
	Point grid.Point
	// Gain is the baseline's log cost less the point's, and Spread its standard deviation.
	Gain, Spread float64
	LogCost      float64
	// Noise is the standard deviation of one run's log cost, known to Freedom degrees of freedom.
	Noise, Freedom float64
}

// Speedup spells the gain as a ratio.
func (f Forecast) Speedup() study.Interval { return ratio(f.Gain, f.Spread) }

func ratio(mean, spread float64) study.Interval {
	const z95 = 1.96
	return study.Interval{Estimate: math.Exp(mean), Low: math.Exp(mean - z95*spread), High: math.Exp(mean + z95*spread)}
}

// Leader returns the configuration that is now expected to be the fastest.
func (s *Sampler) Leader() Forecast {
	s.glance()
	return s.Forecast(s.leader)
}

// Remaining returns the further gain in log cost that the search saw on offer at its last proposal.
func (s *Sampler) Remaining() float64 { return s.remaining }

// Forecast predicts a configuration.
func (s *Sampler) Forecast(p grid.Point) Forecast {
	b := s.glance()
	l := b.Around(p, []grid.Move{grid.Between(p, s.grid.Baseline(), 0)})
	return Forecast{Point: p, Gain: l.Mean[1], Spread: l.Spread(1), LogCost: l.Mean[0], Noise: s.noise, Freedom: b.Freedom}
}

// Finalist returns the leader without the changes that have not shown their worth.
func (s *Sampler) Finalist() Forecast {
	s.ponder()
	return s.Trimmed(s.leader)
}

// Proven returns the most promising of the configurations that have run to their end.
func (s *Sampler) Proven() Forecast {
	var jumps []grid.Move
	for _, o := range s.ponder().outcomes {
		if !o.Failed && !o.Cut {
			jumps = append(jumps, grid.Between(s.grid.Baseline(), o.Point, 0))
		}
	}
	p, _ := s.descend(s.grid.Baseline(), jumps)
	return s.Forecast(p)
}

// Effects judges each free knob's part in the finalist p.
func (s *Sampler) Effects(p grid.Point) []study.Effect {
	b := s.ponder()
	var effects []study.Effect
	for k := range s.grid {
		if !s.grid[k].Free {
			continue
		}
		e := study.Effect{Knob: s.grid[k].Name, Judgement: study.Changed}
		if p[k] == s.grid[k].Base {
			e.Judgement = s.judge(p, k)
		} else {
			l := b.Around(p, []grid.Move{s.grid.Step(p, k, s.grid[k].Base)})
			e.Worth = ratio(l.Mean[1], l.Spread(1))
		}
		effects = append(effects, e)
	}
	return effects
}

// judge says what was seen of a knob that the finalist leaves alone, from the values that were tried.
func (s *Sampler) judge(p grid.Point, k int) study.Judgement {
	const fewestRuns, negligible = 2, 0.03
	b := s.belief
	var moves []grid.Move
	runs, failing := 0, false
	for _, o := range b.outcomes {
		v := o.Point[k]
		if v == p[k] {
			continue
		}
		if !s.grid.Active(p, k) {
			p = s.grid.With(o.Point, k, p[k])
		}
		step := s.grid.Step(p, k, v)
		if o.Failed {
			failing = failing || b.hazard.risk(step.To)-b.hazard.risk(p) > 0.7
			continue
		}
		runs++
		if !slices.ContainsFunc(moves, func(m grid.Move) bool { return m.To[k] == v }) && len(moves) < mostMoves {
			moves = append(moves, step)
		}
	}
	l := b.Around(p, moves)
	slower, open := failing, runs < fewestRuns
	for i := 1; i < len(l.Mean); i++ {
		slower = slower || l.Mean[i] > max(leastWorth, 2*l.Spread(i))
		open = open || math.Abs(l.Mean[i])+l.Spread(i) > negligible
	}
	switch {
	case slower:
		return study.BestAsIs
	case open:
		return study.TooFew
	}
	return study.NoEffect
}
