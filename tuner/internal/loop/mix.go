package loop

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"autotune/internal/study"
	"autotune/tuner/internal/paired"
)

// workloadCosts returns the log cost of each workload in a run of several, and otherwise nothing.
func workloadCosts(t study.Trial) map[string]float64 {
	costs := map[string]float64{}
	for _, p := range t.Phases {
		costs[p.Workload] += p.Seconds
	}
	maps.DeleteFunc(costs, func(_ string, cost float64) bool { return !usable(cost) })
	if len(costs) < 2 || t.Status != study.Done {
		return nil
	}
	for name, cost := range costs {
		costs[name] = math.Log(cost)
	}
	return costs
}

// unfairness is a penalty in log cost for slowing any workload of a mix. It steers the search
// away from configurations that confirmation would reject.
func (s *session) unfairness(t study.Trial) float64 {
	const weight, leastTolerance = 4, 0.03
	costs, worst := workloadCosts(t), 0.0
	if len(costs) == 0 || len(t.Config) == 0 {
		return 0
	}
	before := map[string][]float64{}
	for _, b := range s.modelled {
		if len(b.Config) == 0 && b.Sitting == t.Sitting && slices.Equal(b.Hosts, t.Hosts) {
			for name, cost := range workloadCosts(b) {
				before[name] = append(before[name], cost)
			}
		}
	}
	for name, cost := range costs {
		if runs := before[name]; len(runs) > 0 {
			tolerance := max(leastTolerance, 2*s.sampler.Noise())
			worst = max(worst, cost-stat.Mean(runs, nil)-tolerance)
		}
	}
	return min(weight*worst, 2)
}

// slowed names a workload that the finalist measurably slows, if there is one.
func (c *confirmation) slowed() (workload string, r paired.Result) {
	byWorkload := map[string][]paired.Pair{}
	for _, p := range c.pairs {
		after := workloadCosts(p.finalist)
		for name, before := range workloadCosts(p.baseline) {
			if cost, ok := after[name]; ok {
				byWorkload[name] = append(byWorkload[name], paired.Pair{Baseline: before, Finalist: cost})
			}
		}
	}
	// Harm is held to the first look's standard, however late the look.
	test := c.test
	test.Look = 1
	for _, name := range slices.Sorted(maps.Keys(byWorkload)) {
		if pairs := byWorkload[name]; len(pairs) >= fewestPairs {
			if r := test.Judge(pairs); r.Gain+r.Margin < 0 && r.Gain < -leastGain {
				return name, r
			}
		}
	}
	return "", r
}
