package sampler

import "autotune/tuner/internal/grid"

// tieScore is the number of standard deviations within which a change may be worth nothing.
const tieScore = 2

// trim takes back each of the leader's doubtful changes by the toss of a coin.
func (s *Sampler) trim() grid.Point {
	const mostRisk = 0.1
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
	b := s.glance()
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
