package loop

import (
	"fmt"
	"math"
	"slices"

	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/tuner/internal/grid"
	"autotune/tuner/internal/sampler"
)

// toldTrial is a trial as the sampler knows it.
type toldTrial struct {
	study.Trial
	point grid.Point
	block int
}

// recall rebuilds the search from the study's past, and puts what the hints suggest first in Early.
func (s *session) recall() (err error) {
	if s.sampler, err = sampler.New(s.grid, s.rng.Uint64()); err != nil {
		return err
	}
	var foreign []study.Trial
	for _, t := range s.Past {
		s.number, s.look = max(s.number, t.Number), max(s.look, t.Look+1)
		if t.Role == study.Profiling {
			continue
		}
		if !s.searches(t.Hosts) {
			foreign = append(foreign, t)
		} else if p, exact := s.grid.Point(t.Config); exact {
			if err := s.tell(p, t); err != nil {
				return err
			}
		}
	}
	var suggested []space.Config
	for _, trials := range append([][]study.Trial{foreign}, studies(s.Hints)...) {
		const mostStudies = 3
		if len(suggested) == mostStudies {
			break
		}
		best, err := s.suggestion(trials)
		if err != nil {
			return err
		}
		if len(best) > 0 {
			suggested = append(suggested, best)
		}
	}
	s.Early = append(suggested, s.Early...)
	const runsEach = 4
	s.race = s.sampler.NewRace((len(s.modelled) + s.Trials) / runsEach)
	return nil
}

// studies splits trials where their numbers start again.
func studies(trials []study.Trial) [][]study.Trial {
	var all [][]study.Trial
	for i, t := range trials {
		if i == 0 || t.Number <= trials[i-1].Number {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], t)
	}
	return all
}

// suggestion returns the changes that a model of other trials finds best.
func (s *session) suggestion(trials []study.Trial) (space.Config, error) {
	model, err := sampler.New(s.grid, s.Seed)
	if err != nil {
		return nil, err
	}
	other := session{grid: s.grid, sampler: model}
	for _, t := range trials {
		// Runs on more or fewer nodes measure something else.
		if p, _ := s.grid.Point(t.Config); len(t.Hosts) == len(trials[0].Hosts) {
			if err := other.tell(p, t); err != nil {
				return nil, err
			}
		}
	}
	if !other.measured() {
		return nil, nil
	}
	return s.grid.Changes(model.Finalist().Point), nil
}

// tell gives the sampler a trial that was asked to run at p.
func (s *session) tell(p grid.Point, t study.Trial) error {
	block := fmt.Sprint(t.Sitting, t.Hosts, s.ConfirmExtra > 0 && t.Role == study.Confirm)
	if !slices.Contains(s.blocks, block) {
		s.blocks = append(s.blocks, block)
	}
	o := sampler.Outcome{Point: p, Failed: !hasCost(t.Measurement) || !usable(t.Cost), Cut: t.Status == study.Cut,
		Block: slices.Index(s.blocks, block)}
	if !o.Failed {
		o.LogCost = math.Log(t.Cost)
	}
	s.modelled = append(s.modelled, toldTrial{t, p, o.Block})
	return s.sampler.Tell(o)
}

// measured reports whether the sampler has a cost to work from.
func (s *session) measured() bool {
	return slices.ContainsFunc(s.modelled, func(t toldTrial) bool { return t.Status == study.Done && usable(t.Cost) })
}

// tries counts the runs of a configuration that gave a cost, and all its runs.
func (s *session) tries(p grid.Point) (successes, tries int) {
	for _, t := range s.modelled {
		if slices.Equal(t.point, p) {
			tries++
			if hasCost(t.Measurement) {
				successes++
			}
		}
	}
	return successes, tries
}
