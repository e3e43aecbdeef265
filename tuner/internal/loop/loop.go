// Package loop runs a study: the baseline, the search, trimming and confirmation.
package loop

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/tuner/internal/grid"
	"autotune/tuner/internal/sampler"
)

// Request asks for one run.
type Request struct {
	// Config is resolved.
	Config space.Config
	Role   study.Role
	// Effort scales the length of a built-in measurement. 1 is normal.
	Effort float64
	// CutAbove is the cost past which the run may be cut short. Zero means never.
	CutAbove float64
}

// Bench is a set of nodes that can run the workload.
type Bench interface {
	Hosts() []string
	// Measure makes one run. became is nil, or has what any clamped settings turned into.
	// A *study.Fault is recorded as a trial, and any other error stops the study.
	Measure(ctx context.Context, r Request) (m study.Measurement, became space.Config, err error)
}

// Progress is reported before the first run and after each.
type Progress struct {
	Stage study.Role
	// Done and Planned count this sitting's runs. Planned falls if the study will end early.
	Done, Planned int
	// Best has the changes that now look best, and Speedup the model's guess at their worth.
	Best    space.Config
	Speedup float64
	// SmallestVisibleGain is the least speed-up that the runs left would probably confirm, and Noise the
	// standard deviation of a run's cost, as a share of it. Both are zero until the noise is known.
	SmallestVisibleGain, Noise float64
	// Left is zero until a run has been timed.
	Left time.Duration
}

// Options describes one sitting of a study.
type Options struct {
	Space space.Space
	// Objective says what a cost is. A command's runs are watched for signs that they did less work.
	Objective study.Objective
	// Early lists configurations to try first.
	Early []space.Config
	// Trials is the most runs, and Budget if not zero the most time, of this sitting. Past does not count.
	Trials  int
	Budget  time.Duration
	Seed    uint64
	Sitting int
	// ConfirmExtra is how much longer than a normal run one for confirmation takes, where it is measured another way.
	ConfirmExtra time.Duration
	// Past has the study's earlier trials. Hints has those of other studies, one study after
	// another. They only suggest what to try first, as do past trials from other nodes.
	Past, Hints []study.Trial
	// Earlier is the conclusion of the last sitting.
	Earlier study.Conclusion
	// Bench has all the nodes. If there are Groups, they search side by side, and Bench confirms.
	Bench  Bench
	Groups []Bench
	// Sweep, unless it is nil, measures what a resolved configuration slows down.
	Sweep func(context.Context, space.Config) ([]study.Harm, error)
	// Shortlist, unless it is nil, comes from a search on the job's recorded workload.
	Shortlist *study.Shortlist
	// Record stores a trial as it ends. It and Progress, which may be nil, are never called concurrently.
	Record   func(study.Trial) error
	Progress func(Progress)
}

// session is the state of one sitting.
type session struct {
	Options
	grid    grid.Grid
	sampler *sampler.Sampler
	// race is nil unless the space is small.
	race *sampler.Race
	rng  *rand.Rand
	// searchers are the groups in use, or else Bench alone.
	searchers []Bench
	started   time.Time
	// done counts this sitting's runs, number is that of the study's last, and look that of its next test.
	done, number, look int
	// modelled has the trials that the sampler was told of, and blocks the nodes and sittings among them.
	modelled []toldTrial
	blocks   []string
	// clamped has what configurations turned into, by their spelling.
	clamped map[string]space.Config
}

// Run tunes. If ctx ends or an error stops it, it returns the conclusion so far beside the error.
func Run(ctx context.Context, o Options) (study.Conclusion, error) {
	s := &session{Options: o, grid: grid.New(o.Space), searchers: []Bench{o.Bench}, started: time.Now(),
		look: 1, clamped: map[string]space.Config{}}
	s.Sitting = max(1, s.Sitting)
	s.rng = rand.New(rand.NewPCG(o.Seed, uint64(s.Sitting)))
	// A group pays for its own baseline only if it gets a few runs more.
	const fewestRuns = 5
	if len(o.Groups) > 0 {
		s.searchers = o.Groups[:max(1, min(len(o.Groups), o.Trials/fewestRuns))]
	}
	if err := s.recall(); err != nil {
		return s.unfinished(), err
	}
	conclusion, err := s.tune(ctx)
	if err != nil {
		return s.unfinished(), err
	}
	conclusion.Complete = true
	return conclusion, nil
}

func (s *session) tune(ctx context.Context) (study.Conclusion, error) {
	if err := s.baseline(ctx); err != nil {
		return study.Conclusion{}, err
	}
	if !slices.ContainsFunc(s.grid, func(k grid.Knob) bool { return k.Free }) {
		return keep("No knob has a choice of values, so only the current settings were measured."), nil
	}
	if !s.measured() {
		return keep("No run was made. Raise --trials."), nil
	}
	for misled := false; ; {
		if err := s.search(ctx); err != nil {
			return study.Conclusion{}, err
		}
		finalist, err := s.fair(s.judge().Finalist())
		if err != nil {
			return study.Conclusion{}, err
		}
		// A second finalist that the model has only pieced together could use up the runs for confirming any.
		if successes, _ := s.tries(finalist.Point); misled && successes == 0 {
			if finalist, err = s.fair(s.sampler.Proven()); err != nil {
				return study.Conclusion{}, err
			}
		}
		if len(s.grid.Changed(finalist.Point)) == 0 || s.pairsLeft(finalist) < fewestPairs {
			return s.unconfirmed(finalist), nil
		}
		c := confirmation{session: s, finalist: finalist}
		if err := c.run(ctx); err != nil {
			return study.Conclusion{}, err
		}
		// A finalist that cannot run, or slows a workload, makes way for the next best.
		if slowed, _ := c.slowed(); !c.broken() && slowed == "" || s.pairsLeft(finalist) < fewestPairs {
			return c.conclude(), nil
		}
		misled = !c.proven
	}
}

// baseline runs the current settings on every searcher, and once more where they fail.
func (s *session) baseline(ctx context.Context) error {
	s.report(study.Baseline, sampler.Forecast{Point: s.grid.Baseline()}, s.Trials)
	benches := s.searchers
	for attempt := 1; len(benches) > 0 && s.done < s.Trials; attempt++ {
		var runs []run
		for _, b := range benches[:min(len(benches), s.Trials-s.done)] {
			runs = append(runs, run{bench: b, point: s.grid.Baseline(), Request: Request{Role: study.Baseline, Effort: 1}})
		}
		trials, err := s.measure(ctx, runs...)
		if err != nil {
			return err
		}
		benches = nil
		for i, t := range trials {
			if t.Status == study.Done {
				continue
			}
			if attempt > 1 || t.Status == study.Hung || s.done == s.Trials {
				return fmt.Errorf("the baseline (the current settings) does not run, so there is nothing to compare with. Its trial is marked %s: %s", t.Status, t.Cause)
			}
			benches = append(benches, runs[i].bench)
		}
	}
	s.report(study.Baseline, sampler.Forecast{Point: s.grid.Baseline()}, s.runsLeft())
	return nil
}

// report tells of progress, with so many runs still planned.
func (s *session) report(stage study.Role, best sampler.Forecast, left int) {
	if s.Progress == nil {
		return
	}
	p := Progress{Stage: stage, Done: s.done, Planned: s.done + left, Best: s.grid.Changes(best.Point), Speedup: best.Speedup().Estimate}
	if s.done > 0 {
		p.Left = s.runTime() * time.Duration(left)
		if stage != study.Confirm {
			p.Left /= time.Duration(len(s.searchers))
			left = min(left, 2*usualPairs)
		}
		p.Left += s.ConfirmExtra * time.Duration(left)
	}
	s.Progress(p)
}
