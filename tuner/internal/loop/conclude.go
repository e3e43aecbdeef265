package loop

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/tuner/internal/paired"
	"autotune/tuner/internal/sampler"
)

func keep(advice string) study.Conclusion {
	return study.Conclusion{Verdict: study.Keep, Best: space.Config{}, Speedup: study.Interval{Estimate: 1, Low: 1, High: 1}, Advice: advice}
}

// describe returns what the model says of a finalist, with the verdict Keep.
func (s *session) describe(f sampler.Forecast) study.Conclusion {
	c := keep("")
	c.Best, c.Effects = s.grid.Changes(f.Point), s.judge().Effects(f.Point)
	if became, ran := s.clamped[c.Best.String()]; ran {
		c.Best = became
	}
	if len(c.Best) > 0 {
		c.Speedup = f.Speedup()
	}
	return c
}

// unfinished is the conclusion of a study that was stopped. Half a confirmation proves nothing.
func (s *session) unfinished() study.Conclusion {
	c := keep("The study stopped before anything was measured.")
	if s.measured() {
		c = s.describe(s.judge().Finalist())
		c.Advice = "The study stopped before it reached a verdict. Resume it to go on."
	}
	if len(c.Best) > 0 {
		c.Verdict = study.Unproven
	}
	return c
}

// unconfirmed is the conclusion where there is no finalist, or no room to test it.
func (s *session) unconfirmed(f sampler.Forecast) study.Conclusion {
	c := s.describe(f)
	switch {
	case len(c.Best) > 0:
		c.Verdict = study.Unproven
		c.Advice = "There was no room for the runs that confirm a gain. " + s.remedy(f, f.Gain)
	case !slices.ContainsFunc(s.modelled, func(t toldTrial) bool { return len(t.Config) > 0 }):
		c.Advice = "There was no room to try anything but the current settings. Raise " + s.limit() + "."
	case !slices.ContainsFunc(s.modelled, func(t toldTrial) bool { return len(t.Config) > 0 && t.Status != study.Void }):
		c.Advice = "Every run with other settings was void: it ran, but not as asked, so its time says nothing. " +
			"An MPI library may keep small messages on one rail, for example. The trials give the causes."
	case !slices.ContainsFunc(s.modelled, func(t toldTrial) bool { return len(t.Config) > 0 && hasCost(t.Measurement) }):
		c.Advice = "No run with other settings could be measured. The trials give the causes."
	case len(s.modelled) < fewestSearched+2*fewestPairs && s.runsLeft() == 0:
		c.Advice = fmt.Sprintf("Nothing beat the current settings, but a verdict takes at least %d runs. Raise %s.", fewestSearched+2*fewestPairs, s.limit())
	case slices.ContainsFunc(c.Effects, func(e study.Effect) bool { return e.Judgement == study.TooFew }):
		c.Advice = fmt.Sprintf("Nothing beat the current settings. Runs vary by about %s, which can hide a small gain: to look for one, resume with more %s.",
			percent(f.Noise), s.limit())
	default:
		c.Advice = "Nothing beat the current settings."
	}
	return c
}

func (c *confirmation) conclude() study.Conclusion {
	if c.broken() {
		cause, _, _ := strings.Cut(c.failures[0].Cause, "\n")
		return keep(fmt.Sprintf("The best configuration (%s) did not run reliably: %s. Resume to try the next best.", c.failures[0].Config, cause))
	}
	if len(c.pairs) < fewestPairs {
		return c.unconfirmed(c.finalist)
	}
	result, r := c.describe(c.finalist), c.result()
	result.Verdict, result.Speedup = verdict(r), r.Speedup()
	for _, p := range c.pairs {
		result.Evidence = append(result.Evidence, p.baseline.Number, p.finalist.Number)
	}
	slices.Sort(result.Evidence)
	if changed := c.grid.Changed(c.finalist.Point); len(changed) == 1 {
		// The fresh runs measured this very change.
		only := slices.IndexFunc(result.Effects, func(e study.Effect) bool { return e.Judgement == study.Changed })
		result.Effects[only].Worth = result.Speedup
	}
	workload, loss := c.slowed()
	switch {
	case workload != "":
		result.Verdict = study.Keep
		result.Advice = fmt.Sprintf("The best configuration slows %s by %s, so it is rejected. Tune the workloads one by one to see what each needs.",
			workload, percent(-loss.Gain))
	case len(result.Best) == 0:
		return keep("The nodes turned the best configuration back into the current settings.")
	case result.Verdict == study.Keep:
		result.Advice = "In fresh runs, the best configuration was no faster than the current settings."
	case result.Verdict == study.Unproven:
		result.Advice = fmt.Sprintf("Fresh runs showed a gain of %s, but they vary by about %s, so it may be chance. %s",
			percent(r.Gain), percent(c.noise(r)), c.remedy(sampler.Forecast{Gain: r.Gain, Noise: c.noise(r)}, r.Gain))
	}
	return result
}

// noise returns the standard deviation of one run that a result implies.
func (c *confirmation) noise(r paired.Result) float64 {
	return r.Error * math.Sqrt(float64(len(c.pairs))/2)
}

// remedy says what would settle whether a gain is real.
func (s *session) remedy(f sampler.Forecast, gain float64) string {
	const mostPairs, spareRuns = 200, 4
	pairs := s.test(f).Needed(gain, mostPairs)
	if pairs == 0 {
		return "No practical number of runs would settle it: use quieter nodes or a longer workload."
	}
	runs := 2*max(pairs, usualPairs) + spareRuns
	if s.limit() == "--budget" {
		needed := (s.pairTime(f) * time.Duration(runs) / 2).Truncate(time.Second) + time.Second
		return fmt.Sprintf("Resuming for about %d more runs (--budget %s) should settle it.", runs, needed)
	}
	return fmt.Sprintf("Resuming for about %d more runs should settle it.", runs)
}

// limit names the flag that held the study back.
func (s *session) limit() string {
	if s.Budget > 0 && s.Trials-s.done >= 2*fewestPairs {
		return "--budget"
	}
	return "--trials"
}

func percent(logRatio float64) string {
	return fmt.Sprintf("%.1f%%", 100*math.Expm1(logRatio))
}
