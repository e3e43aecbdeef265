package study

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"autotune/internal/space"
	"autotune/internal/usage"
)

// Variant has the finalist's variables with some of its knobs back at their defaults.
// The knobs that choose the network share variables, so none can be taken out of the finalist's own.
type Variant struct {
	Without   []space.Name `json:"without"`
	Variables []Variable   `json:"variables"`
}

// NetworkChanges returns the finalist's changes that choose the network, in the order of the knobs.
func (s *Study) NetworkChanges() []space.Name {
	return slices.DeleteFunc(s.Offer.Knobs.WithRole(space.Library, space.Fabric, space.Transport, space.Rails).Names(), func(knob space.Name) bool {
		_, changed := s.Conclusion.Best[knob]
		return !changed
	})
}

// Narrow returns a copy of the study that exports only the settings of the knobs that --only and --skip select.
// A job knob goes with the one that it depends on.
func (s *Study) Narrow(only, skip []string) (*Study, error) {
	if len(only)+len(skip) == 0 {
		return s, nil
	}
	selection := space.Selection{Only: only, Skip: skip}
	if err := s.Offer.CheckGlobs(selection); err != nil {
		return nil, fmt.Errorf("study %s: %w", s.Name, err)
	}
	dropped := func(knob space.Name) bool { return knob != "" && !selection.Takes(knob) }
	narrow := *s
	selected := maps.Clone(s.Conclusion.Best)
	maps.DeleteFunc(selected, func(knob space.Name, _ space.Value) bool { return dropped(knob) })
	active := s.Offer.Knobs.Resolve(selected)
	var left []string
	for _, knob := range s.Offer.Knobs {
		_, changed := s.Conclusion.Best[knob.Name]
		_, isActive := active[knob.Name]
		if orphan := !isActive && knob.Scope == space.Job; !changed || !orphan && !dropped(knob.Name) {
			continue
		}
		if len(only) > 0 && !dropped(knob.Name) {
			return nil, usage.Errorf("in study %s, %s has no effect without the change to %s; add that to --only", s.Name, knob.Name, knob.When[len(knob.When)-1].Knob)
		}
		delete(selected, knob.Name)
		left = append(left, string(knob.Name))
	}
	narrow.Conclusion.Best = selected
	if left != nil {
		narrow.Notes = append(slices.Clone(s.Notes), "The speed-up was measured together with "+strings.Join(left, ", ")+", which --only or --skip left out.")
	}
	narrow.NodeSettings = slices.DeleteFunc(slices.Clone(s.NodeSettings), func(n NodeSetting) bool { return dropped(n.Knob) })

	network := s.NetworkChanges()
	gone := slices.DeleteFunc(slices.Clone(network), func(knob space.Name) bool { return !slices.Contains(left, string(knob)) })
	variables, settled := s.Variables, []space.Name(nil)
	if at := slices.IndexFunc(s.Variants, func(v Variant) bool { return slices.Equal(v.Without, gone) }); at >= 0 {
		if variables = s.Variants[at].Variables; len(gone) < len(network) {
			settled = gone
		}
	} else if len(gone) > 0 && len(gone) < len(network) {
		return nil, usage.Errorf("study %s is from an older release, whose settings for %s cannot be separated; select all of them or none", s.Name, english.WordSeries(asText(network), "and"))
	}
	narrow.Variables = WithoutKnobs(variables, func(knob space.Name) bool {
		return !slices.Contains(settled, knob) && (dropped(knob) || slices.Contains(left, string(knob)))
	})
	if !slices.ContainsFunc(narrow.Variables, func(v Variable) bool { return v.Knob != "" }) {
		narrow.Variables = nil // only the plumbing is left
	}
	narrow.Files = slices.DeleteFunc(slices.Clone(s.Files), func(f JobFile) bool {
		_, named := FindVariable(narrow.Variables, f.Variable)
		return !named
	})
	return &narrow, nil
}

func asText(names []space.Name) (words []string) {
	for _, name := range names {
		words = append(words, string(name))
	}
	return words
}
