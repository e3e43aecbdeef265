package loop

import (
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
	successes, _ := c.tries(c.grid.Changes(c.finalist.Point))
	c.proven = successes > 0
	planned, left := max(fewestPairs, c.reserve(c.finalist)), c.pairsLeft(c.finalist)
	if left < 2*planned {
		planned = left
	}
	if err := c.collect(ctx, planned); err != nil || len(c.pairs) < fewestPairs {
		return err
	}
	c.look++
	r, second := c.result(), c.test
	second.Look = c.look
	needed := second.Needed(r.Gain, len(c.pairs)+c.pairsLeft(c.finalist))
	if c.broken() || verdict(r) != study.Unproven || needed == 0 {
		return nil
	}
	before := len(c.pairs)
	err := c.collect(ctx, max(needed, 2*before))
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
	for i := 0; len(c.pairs) < pairs && !c.broken() && c.pairsLeft(c.finalist) > 0; i++ {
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
			c.report(study.Confirm, min(c.Trials-c.done, 2*(pairs-len(c.pairs))-side-1))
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
		Request: Request{Role: study.Confirm, Effort: max(1, effort(c.finalist))}})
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

func (c *confirmation) result() paired.Result {
	var pairs []paired.Pair
	for _, p := range c.pairs {
		pairs = append(pairs, paired.Pair{Baseline: math.Log(p.baseline.Cost), Finalist: math.Log(p.finalist.Cost)})
	}
	return c.test.Judge(pairs)
}

func verdict(r paired.Result) study.Verdict {
	switch {
	case r.Gain < leastGain || r.Gain < r.Error*3/4:
		return study.Keep
	case r.Gain > r.Margin:
		return study.Improved
	}
	return study.Unproven
}
