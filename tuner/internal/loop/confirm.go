package loop

import (
	"cmp"
	"context"
	"math"

	"autotune/internal/study"
	"autotune/tuner/internal/grid"
	"autotune/tuner/internal/paired"
	"autotune/tuner/internal/sampler"
)

// confirmation sets one finalist against the baseline, in fresh runs on all the nodes.
type confirmation struct {
	*session
	finalist sampler.Forecast
	test     paired.Test
	pairs    []pair
	// failures has the finalist's runs that gave no cost, and proven says that one of its runs did.
	failures []study.Trial
	proven   bool
	// excused counts the baseline's failures, which show how often any run fails.
	excused int
}

type pair struct{ baseline, finalist study.Trial }

// run makes the planned number of pairs. If they leave the question open and the search has left
// runs over, it makes a second and last look, which pays for itself from the study's allowance.
func (c *confirmation) run(ctx context.Context) error {
	c.test = c.session.test(c.finalist)
	successes, _ := c.tries(c.finalist.Point)
	c.proven = successes > 0
	// With fewer degrees of freedom than this, even a large gain often goes unconfirmed.
	const enoughFreedom = 5
	planned := max(usualPairs, enoughFreedom+1-int(c.test.Freedom), c.reserve(c.finalist))
	left := c.pairsLeft(c.finalist)
	if left < 2*planned {
		planned = left
	}
	if err := c.collect(ctx, planned); err != nil || len(c.pairs) < fewestPairs {
		return err
	}
	c.look++
	r, second, before := c.result(), c.test, len(c.pairs)
	second.Look = c.look
	// The search's forecast may help to plan the look, though not to decide it.
	hoped, room := min((r.Gain+c.finalist.Gain)/2, r.Gain+r.Error), before+c.pairsLeft(c.finalist)
	outlook := second
	outlook.Noise = c.noise(r)
	if c.broken() || c.futile() || verdict(r) == study.Improved || hoped < leastGain || outlook.Power(room, hoped, r.Error) < 0.3 {
		return nil
	}
	err := c.collect(ctx, max(cmp.Or(outlook.Needed(hoped, room), room), 2*before))
	if len(c.pairs) > before {
		c.test = second
		c.look++
	}
	return err
}

// collect runs pairs until there are so many, or no room for more. Each two pairs run as ABBA or
// BAAB, by lot: a steady drift cancels, and no rhythm of the machine's can favour one side.
func (c *confirmation) collect(ctx context.Context, pairs int) error {
	finalistFirst := false
	for i := 0; len(c.pairs) < pairs && !c.broken() && !c.futile() && c.pairsLeft(c.finalist) > 0; i++ {
		if finalistFirst = !finalistFirst; i%2 == 0 {
			finalistFirst = c.rng.IntN(2) == 0
		}
		var p pair
		for side, isFinalist := range []bool{finalistFirst, !finalistFirst} {
			point, slot := c.grid.Baseline(), &p.baseline
			if isFinalist {
				point, slot = c.finalist.Point, &p.finalist
			}
			t, err := c.runOne(ctx, point)
			if err != nil {
				return err
			}
			*slot = t
			c.note(t, isFinalist)
			c.report(study.Confirm, c.finalist, min(c.Trials-c.done, 2*(pairs-len(c.pairs))-side-1))
			if c.broken() {
				return nil
			}
		}
		if p.baseline.Status == study.Done && p.finalist.Status == study.Done {
			c.pairs = append(c.pairs, p)
		}
	}
	return nil
}

func (c *confirmation) runOne(ctx context.Context, p grid.Point) (study.Trial, error) {
	trials, err := c.measure(ctx, run{bench: c.Bench, point: p, deadline: c.deadline(),
		Request: Request{Role: study.Confirm, Effort: 1}})
	if err != nil {
		return study.Trial{}, err
	}
	return trials[0], nil
}

func (c *confirmation) note(t study.Trial, isFinalist bool) {
	switch {
	case t.Status == study.Done:
		c.proven = c.proven || isFinalist
	case t.Cause == outOfTime:
	case isFinalist:
		c.failures = append(c.failures, t)
	default:
		c.excused++
	}
}

// broken reports whether the finalist has failed without ever working, or more often than chance explains.
func (c *confirmation) broken() bool {
	return len(c.failures) > 0 && !c.proven || len(c.failures) > 1+c.excused
}

// futile reports whether the pairs so far all but rule out a gain. Stopping for that cannot make a false one.
func (c *confirmation) futile() bool {
	if len(c.pairs) < usualPairs {
		return false
	}
	r := c.result()
	return r.Gain+1.5*r.Error < leastGain
}

func (c *confirmation) result() paired.Result {
	var pairs []paired.Pair
	for _, p := range c.pairs {
		pairs = append(pairs, paired.Pair{Baseline: math.Log(p.baseline.Cost), Finalist: math.Log(p.finalist.Cost)})
	}
	return c.test.Judge(pairs)
}

func verdict(r paired.Result) study.Verdict {
	const notable = 0.1 // a gain worth another look, however noisy
	switch {
	case r.Gain < leastGain || r.Gain < min(r.Error*3/4, notable):
		return study.Keep
	case r.Gain > r.Margin:
		return study.Improved
	}
	return study.Unproven
}
