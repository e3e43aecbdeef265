package sampler

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"autotune/tuner/internal/grid"
)

var (
	// mostSteps bounds the moves of one run: the more there are, the less their effects add up.
	mostSteps = 12.0
	// daring scales the doubt in a draw. Below 1, runs stay nearer to what looks best.
	daring = 0.75
	// mostRisk is the greatest chance of failure that a proposal takes.
	mostRisk = 0.12
	// leastDraw is the gain in log cost that a move must have in a draw to be taken.
	leastDraw = 0.005
	// tieScore is the number of standard deviations within which a change may be worth nothing.
	tieScore = 2.0
	boldness = 0.2
	clutter  = 100.0
)

// explore is Thompson sampling around the leader. It draws the worth of every move from the
// posterior, and takes all that gain in that draw. So one run tries several knobs, which
// the model tells apart later: noise would hide the effect of a single change in a single run.
func (s *Sampler) explore() grid.Point {
	b := s.believe(int(searchSamples))
	moves := s.grid.Moves(s.leader, int(mostMoves), s.rng)
	l := b.Around(s.leader, moves)
	draw := l.Draw(daring, s.rng)[1:]
	order, hopes := make([]int, len(moves)), make([]float64, len(s.grid))
	for i, m := range moves {
		risk := b.hazard.risk(m.To)
		order[i], draw[i] = i, draw[i]+failurePrice*risk-boldness*l.Spread(1+i)
		if risk < mostRisk {
			hopes[m.Knob] = max(hopes[m.Knob], expectedImprovement(l.Mean[1+i], l.Spread(1+i)))
		}
	}
	s.remaining = floats.Sum(hopes)
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(draw[i], draw[j]) })
	p, steps, tolerated := s.leader, 0, mostRisk+min(b.hazard.risk(s.leader), mostRisk)
	load := 0.0
	for _, i := range order {
		// With nothing to gain, the likeliest move still teaches more than the leader does again.
		if steps == int(mostSteps) || draw[i] > -leastDraw && steps > 0 {
			break
		}
		doubt := l.Spread(1+i) * l.Spread(1+i)
		if steps > 0 && load+doubt > clutter*(s.noise*s.noise+0.002) {
			continue
		}
		if q, ok := s.grid.Combine(s.leader, p, moves[i]); ok && b.hazard.risk(q) < tolerated {
			p, steps, load = q, steps+1, load+doubt
		}
	}
	return p
}

// expectedImprovement is what knowing a change's true worth would gain over deciding now.
func expectedImprovement(mean, spread float64) float64 {
	z := math.Abs(mean) / spread
	return spread * (distuv.UnitNormal.Prob(z) - z*distuv.UnitNormal.Survival(z))
}

// trim takes back each of the leader's doubtful changes by the toss of a coin.
func (s *Sampler) trim() grid.Point {
	doubts := s.doubts()
	p := s.leader
	for _, k := range doubts {
		if q := s.grid.With(p, k, s.grid[k].Base); s.rng.IntN(2) == 0 && s.belief.hazard.risk(q) < mostRisk {
			p = q
		}
	}
	return p
}

// Doubts counts the leader's changes that may be worth nothing.
func (s *Sampler) Doubts() int { return len(s.doubts()) }

func (s *Sampler) doubts() (knobs []int) {
	b := s.believe(int(searchSamples))
	moves := s.reverts(s.leader)
	l := b.Around(s.leader, moves)
	for i, m := range moves {
		if l.Mean[1+i] < tieScore*l.Spread(1+i) {
			knobs = append(knobs, m.Knob)
		}
	}
	return knobs
}

// reverts lists the moves that take one change back.
func (s *Sampler) reverts(p grid.Point) []grid.Move {
	var moves []grid.Move
	for _, k := range s.grid.Changed(p) {
		moves = append(moves, s.grid.Step(p, k, s.grid[k].Base))
	}
	return moves
}
