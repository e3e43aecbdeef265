package loop

import (
	"context"
	"math"
	"time"

	"autotune/internal/study"
	"autotune/tuner/internal/grid"
	"autotune/tuner/internal/sampler"
)

const (
	// The search ends early once the gain in log cost still on offer has stayed, for spentRuns,
	// under spentGain or under spentShare of the gain found. That offer is what knowing every move's
	// worth exactly would earn, so the runs that are left could win only a small part of it.
	spentGain  = 0.025
	spentShare = 0.05
	spentRuns  = 5
	// trimShare is the largest share of a sitting's runs that trimming takes.
	trimShare = 0.05
)

// search runs the search and the trimming, until only the runs that confirmation needs are left.
func (s *session) search(ctx context.Context) error {
	trims, quiet := 0, 0
	for {
		leader := s.sampler.Leader()
		reserved := s.reserve(leader)
		spare := s.runsBefore(reserved, leader)
		role := study.Search
		if s.race == nil && len(s.Early) == 0 {
			wanted := min(2*s.sampler.Doubts(), int(trimShare*float64(s.done+spare+2*reserved)))
			if quiet >= spentRuns {
				spare = min(spare, wanted-trims)
			}
			if spare <= wanted {
				role = study.Trim
			}
		}
		points, err := s.next(role, min(spare, len(s.searchers)))
		if err != nil || len(points) == 0 {
			return err
		}
		var runs []run
		for i, p := range points {
			runs = append(runs, run{bench: s.searchers[(i+s.done/len(s.searchers))%len(s.searchers)], point: p,
				deadline: s.searchDeadline(leader), Request: Request{Role: role, Effort: effort(leader), CutAbove: cutAbove(leader)}})
		}
		if _, err := s.measure(ctx, runs...); err != nil {
			return err
		}
		switch {
		case role == study.Trim:
			trims += len(runs)
		case s.sampler.Remaining() < max(spentGain, spentShare*leader.Gain):
			quiet += len(runs)
		default:
			quiet = 0
		}
		s.report(role, s.sampler.Leader(), min(s.Trials-s.done, max(0, spare-len(runs))+2*reserved))
	}
}

// next returns up to n configurations to run side by side.
func (s *session) next(role study.Role, n int) ([]grid.Point, error) {
	if n <= 0 {
		return nil, nil
	}
	if s.race != nil {
		return s.race.Next(n), nil
	}
	// Suggestions get at most a third of the runs, since the model needs its own.
	if 3*(s.done-len(s.searchers)) >= s.done+s.runsLeft() {
		s.Early = nil
	}
	var points []grid.Point
	for len(points) < n && len(s.Early) > 0 {
		p, _ := s.grid.Point(s.Early[0])
		s.Early = s.Early[1:]
		if _, tries := s.tries(p); tries == 0 {
			points = append(points, p)
		}
	}
	for len(points) < n {
		p, err := s.sampler.Ask(role == study.Trim)
		if err != nil {
			return nil, err
		}
		points = append(points, p)
	}
	return points, nil
}

// judge picks the finalist and explains it: the race if there is one, and else the model.
type judge interface {
	Finalist() sampler.Forecast
	Effects(grid.Point) []study.Effect
}

func (s *session) judge() judge {
	if s.race != nil {
		return s.race
	}
	return s.sampler
}

// effort shortens measurements that are steadier than any choice needs, and lengthens those whose noise hides the gain.
func effort(leader sampler.Forecast) float64 {
	const steady, noisy = 0.015, 0.08
	switch {
	case leader.Noise < steady:
		return 0.5
	case leader.Noise > max(noisy, leader.Gain/2):
		return 2
	}
	return 1
}

// cutAbove is far enough above the leader that noise alone does not reach it.
func cutAbove(leader sampler.Forecast) float64 {
	return math.Exp(leader.LogCost + min(max(math.Log(2), 5*leader.Noise), math.Log(3)))
}

// searchDeadline keeps a slow or hung run from taking the time of a short confirmation.
func (s *session) searchDeadline(leader sampler.Forecast) time.Time {
	if s.Budget == 0 {
		return time.Time{}
	}
	pairs := min(usualPairs, s.pairsLeft(leader)-1)
	if pairs < fewestPairs {
		return s.deadline()
	}
	return s.started.Add(s.Budget - time.Duration(pairs)*s.pairTime(leader))
}
