package digest

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"autotune/internal/doc"
	"autotune/internal/space"
	"autotune/internal/study"
)

// gain says what became how much better.
func (d Digest) gain() string {
	speedup := d.Conclusion.Speedup
	format := "communication is %s faster"
	switch d.Objective {
	case study.WallTime:
		format = "the command is %s faster"
	case study.Metric:
		format = "the metric is %s better"
	}
	return fmt.Sprintf(format+" (95%% interval %s)", times(speedup.Estimate), bounds(speedup))
}

// Headline gives the verdict in one line.
func (d Digest) Headline() string {
	lab := ""
	if d.Site.Lab {
		lab = " in the lab"
	}
	switch {
	case d.Verdict() == study.Improved:
		return "Improved" + lab + ": " + d.gain()
	case d.Verdict() == study.Keep:
		return "Keep the current settings" + lab + ": nothing was shown to beat them"
	case len(d.Conclusion.Best) == 0:
		return "Unproven" + lab + ": the study has no answer yet"
	}
	return "Unproven" + lab + ": a candidate looks promising, but is not confirmed"
}

// Scope says what the speed-up is a speed-up of.
func (d Digest) Scope() string {
	switch d.Objective {
	case study.WallTime:
		return "Figures are for the wall time of the whole command."
	case study.Metric:
		return "Figures are for the metric that the command prints."
	}
	return "Figures are for communication only, not the whole job: a job gains only on the time that it spends communicating."
}

// Result gives the verdict, and what it rests on.
func (d Digest) Result() doc.Section {
	section := doc.Section{Title: d.Headline()}
	c := d.Conclusion
	baseline, tuned := d.Evidence()
	runs := fmt.Sprintf("%s, interleaved with %d of the current settings", count(len(tuned), "fresh run"), len(baseline))
	switch {
	case d.Verdict() == study.Improved:
		section.Tone = doc.Good
		section.Text = []string{"Confirmed by " + runs + "."}
	case len(c.Best) > 0 && len(tuned) > 0:
		section.Text = []string{fmt.Sprintf("The best candidate (%s) measured %s (95%% interval %s) in %s.", c.Best, times(c.Speedup.Estimate), bounds(c.Speedup), runs)}
	case len(c.Best) > 0 && c.Speedup.Estimate > 0:
		section.Text = []string{fmt.Sprintf("The search puts the best candidate (%s) at %s. That is a guess, which no fresh runs have tested.", c.Best, times(c.Speedup.Estimate))}
	}
	if d.Verdict() == study.Unproven {
		section.Tone = doc.Caution
	}
	if c.Advice != "" {
		section.Text = append(section.Text, sentence(c.Advice))
	}
	if !c.Complete {
		section.Text = append(section.Text, "The study is unfinished: it was interrupted, or is still running.")
	}
	section.Text = append(section.Text, d.Scope())
	return section
}

func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}

// Change is one knob that the finalist sets differently.
type Change struct {
	Knob  space.Name     `json:"knob"`
	Scope space.Scope    `json:"scope"`
	From  space.Value    `json:"from"`
	To    space.Value    `json:"to"`
	Worth study.Interval `json:"worth,omitzero"`
}

// Changed lists the finalist's changes, in the order of the knobs.
func (d Digest) Changed() []Change {
	changes := []Change{}
	for _, knob := range d.Offer.Knobs {
		value, changed := d.Conclusion.Best[knob.Name]
		if !changed {
			continue
		}
		change := Change{Knob: knob.Name, Scope: knob.Scope, From: knob.Default, To: value}
		if i := slices.IndexFunc(d.Conclusion.Effects, func(e study.Effect) bool { return e.Knob == knob.Name }); i >= 0 {
			change.Worth = d.Conclusion.Effects[i].Worth
		}
		changes = append(changes, change)
	}
	return changes
}

// Changes gives each change with its worth. A candidate that was rejected has none to show.
func (d Digest) Changes() doc.Section {
	changes := d.Changed()
	if d.Verdict() == study.Keep || len(changes) == 0 {
		return doc.Section{}
	}
	section := doc.Section{Title: "Changes"}
	if d.Verdict() == study.Unproven {
		section.Title = "Candidate changes, not exported"
	}
	section.Table = doc.NewTable(doc.Words("knob"), doc.Words("scope"), doc.Words("from"), doc.Words("to"), doc.Figures("worth"), doc.Figures("95% interval"))
	for _, c := range changes {
		interval := missing
		if c.Worth.High > 0 {
			interval = bounds(c.Worth)
		}
		section.Table.Add(string(c.Knob), string(c.Scope), string(c.From), string(c.To), orMissing(c.Worth.Estimate, times), interval)
	}
	if len(changes) > 1 {
		section.Text = []string{"Each worth is the search's estimate: fresh runs test only the changes together."}
	}
	if dependence := d.Dependence(); dependence != "" {
		section.Text = append(section.Text, dependence)
	}
	return section
}

// NodeChanges returns the confirmed changes that only an administrator can make.
func (d Digest) NodeChanges() space.Config {
	changes := space.Config{}
	for _, change := range d.Changed() {
		if change.Scope == space.Node && d.Verdict() == study.Improved {
			changes[change.Knob] = change.To
		}
	}
	return changes
}

// Dependence says how far the job settings rely on node settings, or nothing if there are none.
func (d Digest) Dependence() string {
	changes := d.NodeChanges()
	switch {
	case len(changes) == 0:
		return ""
	case len(changes) == len(d.Conclusion.Best):
		return fmt.Sprintf("The gain comes from node settings (%s), which a job cannot set: an administrator must apply them.", changes)
	}
	return fmt.Sprintf("The job settings depend on node settings (%s): they were confirmed together, and the gain holds only where an administrator has applied those.", changes)
}

// Judged lists the knobs that were so judged.
func (d Digest) Judged(judgement study.Judgement) (names []string) {
	for _, effect := range d.Conclusion.Effects {
		if effect.Judgement == judgement {
			names = append(names, string(effect.Knob))
		}
	}
	return names
}

// OtherKnobs accounts for the knobs that stay as they are.
func (d Digest) OtherKnobs() doc.Section {
	section := doc.Section{Title: "Other knobs", Table: doc.NewTable(doc.Words(""), doc.Words(""))}
	add := func(label string, names []string) {
		if len(names) > 0 {
			section.Table.Add(label, strings.Join(names, ", "))
		}
	}
	add("best as they are", d.Judged(study.BestAsIs))
	add("no effect seen", d.Judged(study.NoEffect))
	add("too few trials to tell", d.Judged(study.TooFew))
	add("held by --set", d.held())
	return section
}

func (d Digest) held() (settings []string) {
	for _, knob := range d.Offer.Knobs {
		if knob.Held {
			settings = append(settings, fmt.Sprintf("%s=%s", knob.Name, knob.Default))
		}
	}
	return settings
}
