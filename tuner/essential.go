package tuner

import (
	"maps"
	"slices"

	"autotune/internal/space"
	"autotune/internal/study"
)

// essential takes back the job changes that leave an MPI job's variables as they are,
// such as naming the transport that the chosen fabric implies. No run can tell them apart.
func (s *session) essential(changes space.Config) space.Config {
	job := func(changes space.Config) study.Job { return s.exported(s.offer.Knobs.Resolve(changes)) }
	whole := job(changes)
	if whole.MPI.Name == "" {
		return changes
	}
	sameLine := func(a, b study.Variable) bool { return a.Name == b.Name && a.Value == b.Value && a.Remove == b.Remove }
	for _, k := range s.offer.Knobs {
		without := maps.Clone(changes)
		delete(without, k.Name)
		if len(without) == len(changes) || len(without) == 0 || k.Scope != space.Job || len(s.offer.Knobs.Changes(without)) < len(without) {
			continue
		}
		if other := job(without); slices.EqualFunc(whole.Variables, other.Variables, sameLine) && slices.Equal(whole.Files, other.Files) {
			changes = without
		}
	}
	return changes
}

// distinct returns the finalists that differ in what they mean for the job.
func (s *session) distinct(finalists []study.Finalist) (kept []study.Finalist) {
	for _, f := range finalists {
		f.Changes = s.essential(f.Changes)
		if !slices.ContainsFunc(kept, func(other study.Finalist) bool { return maps.Equal(other.Changes, f.Changes) }) {
			kept = append(kept, f)
		}
	}
	return kept
}

// withoutIdleChanges leaves only the essential changes in a conclusion.
func (s *session) withoutIdleChanges(c study.Conclusion) study.Conclusion {
	c.Best, c.Effects = s.essential(c.Best), slices.Clone(c.Effects)
	for i, effect := range c.Effects {
		if _, stays := c.Best[effect.Knob]; effect.Judgement == study.Changed && !stays {
			c.Effects[i] = study.Effect{Knob: effect.Knob, Judgement: study.NoEffect}
		}
	}
	return c
}
