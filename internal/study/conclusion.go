package study

import "autotune/internal/space"

// Verdict is a study's answer.
type Verdict string

const (
	// Improved means that fresh, interleaved runs confirmed a gain. Only this verdict is exported.
	Improved Verdict = "improved"
	// Unproven means promising but not confirmed. Resuming the study can settle it.
	Unproven Verdict = "unproven"
	// Keep means that nothing beat the current settings.
	Keep Verdict = "keep"
)

// Interval is an estimate with its 95% interval.
type Interval struct {
	Estimate float64 `json:"estimate"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
}

// Conclusion is what the trials so far say.
type Conclusion struct {
	Verdict Verdict `json:"verdict"`
	// Best has the finalist's knobs that differ from the baseline.
	Best space.Config `json:"best"`
	// Speedup is baseline cost over the finalist's.
	Speedup Interval `json:"speedup"`
	// Evidence lists the numbers of the confirmation trials that Speedup rests on.
	// Where it is empty, Speedup is only the model's guess.
	Evidence []int `json:"evidence,omitempty"`
	// Effects has an entry for each knob that was searched.
	Effects []Effect `json:"effects,omitempty"`
	// Advice says why the verdict is not Improved and, if anything would settle it, what.
	Advice string `json:"advice,omitempty"`
	// Complete is false for a study that was interrupted.
	Complete bool `json:"complete"`
}

// Judgement says what the trials showed about one knob.
type Judgement string

// The judgements.
const (
	Changed Judgement = "changed"
	// BestAsIs means that the knob matters, and that its current value is the best one seen.
	BestAsIs Judgement = "best-as-is"
	NoEffect Judgement = "no-effect"
	TooFew   Judgement = "too-few-trials"
)

// Effect is one knob's part in the result.
type Effect struct {
	Knob      space.Name `json:"knob"`
	Judgement Judgement  `json:"judgement"`
	// Worth is set for a changed knob: the finalist's cost without the change, over its cost with it.
	Worth Interval `json:"worth,omitzero"`
}
