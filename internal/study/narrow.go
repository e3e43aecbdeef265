package study

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"autotune/internal/space"
	"autotune/internal/usage"
)

// Narrow returns a copy of the study that exports only the settings of the knobs that --only and --skip select.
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
	narrow.Conclusion.Best = maps.Clone(s.Conclusion.Best)
	maps.DeleteFunc(narrow.Conclusion.Best, func(knob space.Name, _ space.Value) bool { return dropped(knob) })
	if err := s.checkParts(narrow.Conclusion.Best); err != nil {
		return nil, err
	}
	narrow.NodeSettings = slices.DeleteFunc(slices.Clone(s.NodeSettings), func(n NodeSetting) bool { return dropped(n.Knob) })
	narrow.Variables = WithoutKnobs(s.Variables, dropped)
	if !slices.ContainsFunc(narrow.Variables, func(v Variable) bool { return v.Knob != "" }) {
		narrow.Variables = nil // only the plumbing is left
	}
	narrow.Files = slices.DeleteFunc(slices.Clone(s.Files), func(f JobFile) bool {
		return !slices.ContainsFunc(narrow.Variables, func(v Variable) bool { return v.Name == f.Variable })
	})
	var left []string
	for _, knob := range s.Offer.Knobs {
		if _, changed := s.Conclusion.Best[knob.Name]; changed && dropped(knob.Name) {
			left = append(left, string(knob.Name))
		}
	}
	if left != nil {
		narrow.Notes = append(slices.Clone(s.Notes), "The speed-up was measured together with "+strings.Join(left, ", ")+", which --only or --skip left out.")
	}
	return &narrow, nil
}

// checkParts refuses to separate job knobs whose variables cannot stand alone.
func (s *Study) checkParts(kept space.Config) error {
	for _, knob := range s.Offer.Knobs {
		_, changed := s.Conclusion.Best[knob.Name]
		_, stays := kept[knob.Name]
		if !changed || knob.Scope != space.Job {
			continue
		}
		for _, parent := range knob.When {
			_, parentChanged := s.Conclusion.Best[parent.Knob]
			_, parentStays := kept[parent.Knob]
			// The fabric's variables name every rail.
			if parentChanged && (stays && !parentStays || knob.Is(space.Rails) && stays != parentStays) {
				return usage.Errorf("in study %s, the settings for %s and %s belong together; select both or neither", s.Name, parent.Knob, knob.Name)
			}
		}
	}
	return nil
}
