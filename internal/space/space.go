// Package space describes what a study may change: knobs, their values, and configurations of them.
package space

import (
	"maps"
	"slices"
	"strings"
)

// Name identifies a knob: "rails", "ipoib.mtu", or the variable of a knob file.
type Name string

// Value is one setting of a knob, spelt as the user sees it.
type Value string

// Unset is the value that leaves the choice to the program or library.
const Unset Value = "(unset)"

// Scope says what a knob changes.
type Scope string

const (
	// Job knobs become environment variables.
	Job Scope = "job"
	// Node knobs change the kernel.
	Node Scope = "node"
)

// Condition holds while an earlier knob is active and has one of Values.
type Condition struct {
	Knob   Name    `json:"knob"`
	Values []Value `json:"values"`
}

// Knob is one thing that can be tuned.
type Knob struct {
	Name Name `json:"name"`
	// Role is the name without its library's prefix, where several libraries are compared.
	Role  Name   `json:"role,omitempty"`
	Scope Scope  `json:"scope"`
	About string `json:"about,omitempty"`
	// Values includes Default. If Ordered they ascend, but for Unset, which is first and has no rank.
	Values []Value `json:"values"`
	// Default is the current setting, and so the baseline's.
	Default Value `json:"default"`
	Ordered bool  `json:"ordered,omitempty"`
	// Log says that the values are spaced by ratios, not differences. The search goes by their ranks either way.
	Log bool `json:"log,omitempty"`
	// When lists the conditions that must all hold for the knob to be active.
	When []Condition `json:"when,omitempty"`
	// Relevance is the prior chance that the knob matters, up to 1. Zero means unknown.
	Relevance float64 `json:"relevance,omitempty"`
	// NeedsProgram says that only the real program can judge the knob, and no workload recorded from it.
	NeedsProgram bool `json:"needs_program,omitempty"`
	// Held says that --set fixed the knob, at its only value, for every run.
	Held bool `json:"held,omitempty"`
	// RuledOut gives the reason for each of Values that is not worth a trial. Select drops them, but --set may name one.
	RuledOut map[Value]string `json:"-"`
}

// Space lists knobs, each after those that its conditions name.
type Space []Knob

// Config gives knobs their values. A knob that is missing has its default.
type Config map[Name]Value

// Find returns the knob of that name.
func (s Space) Find(name Name) (Knob, bool) {
	i := slices.IndexFunc(s, func(k Knob) bool { return k.Name == name })
	if i < 0 {
		return Knob{}, false
	}
	return s[i], true
}

// Active reports whether the knob's conditions hold in a resolved configuration.
func (k Knob) Active(resolved Config) bool {
	for _, c := range k.When {
		if value, ok := resolved[c.Knob]; !ok || !slices.Contains(c.Values, value) {
			return false
		}
	}
	return true
}

// Resolve returns the value of every active knob, and of no other.
func (s Space) Resolve(c Config) Config {
	resolved := make(Config, len(s))
	for _, k := range s {
		if !k.Active(resolved) {
			continue
		}
		value, ok := c[k.Name]
		if !ok {
			value = k.Default
		}
		resolved[k.Name] = value
	}
	return resolved
}

// Changes returns the active knobs that differ from their defaults. It is never nil.
func (s Space) Changes(c Config) Config {
	changes := s.Resolve(c)
	for _, k := range s {
		if changes[k.Name] == k.Default {
			delete(changes, k.Name)
		}
	}
	return changes
}

// String spells the configuration as NAME=VALUE words in the order of their names.
func (c Config) String() string {
	words := make([]string, 0, len(c))
	for _, name := range slices.Sorted(maps.Keys(c)) {
		words = append(words, string(name)+"="+string(c[name]))
	}
	return strings.Join(words, " ")
}
