package space_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"autotune/internal/space"
	"autotune/internal/usage"
	"autotune/test/seeded"
)

var offer = space.Offer{
	Knobs: space.Space{
		{Name: "fabric", Scope: space.Job, Values: []space.Value{"eth0", "hs0"}, Default: "eth0"},
		{Name: "rails", Scope: space.Job, Values: []space.Value{"1", "2"}, Default: "1",
			When: []space.Condition{{Knob: "fabric", Values: []space.Value{"hs0"}}}},
		{Name: "tcp.rmem", Scope: space.Node, Values: []space.Value{"64KiB", "1MiB"}, Default: "1MiB"},
	},
	LeftOut: []space.LeftOut{{Knob: "ipoib.mode", Reason: "no IPoIB"}},
}

func TestSelect(t *testing.T) {
	for _, c := range []struct {
		selection space.Selection
		baseline  string
	}{
		{space.Selection{Only: []string{"TCP.*"}}, "tcp.rmem=1MiB"},
		{space.Selection{NodeOnly: true}, "tcp.rmem=1MiB"},
		{space.Selection{Only: []string{"rails"}}, ""},
		{space.Selection{Only: []string{"rails"}, Set: []string{"fabric=HS0"}}, "fabric=hs0 rails=1"},
		{space.Selection{Skip: []string{"fabric"}, Set: []string{"tcp.rmem=65536"}}, "tcp.rmem=64KiB"},
	} {
		selected, err := offer.Select(c.selection)
		if got := selected.Knobs.Resolve(nil).String(); err != nil || got != c.baseline {
			t.Errorf("%+v: got %q, %v; want %q", c.selection, got, err, c.baseline)
		}
	}
}

func TestSelectExplainsMistakes(t *testing.T) {
	for want, selection := range map[string]space.Selection{
		`did you mean "rails"`: {Only: []string{"rials"}},
		"check its brackets":   {Skip: []string{"[a"}},
		"KNOB=VALUE":           {Set: []string{"rails"}},
		"no IPoIB":             {Set: []string{"ipoib.mode=connected"}},
		`did you mean "hs0"`:   {Set: []string{"fabric=hs9"}},
		"two values":           {Set: []string{"fabric=hs0", "fabric=eth0"}},
		"set that knob too":    {Set: []string{"fabric=eth0", "rails=2"}},
	} {
		if _, err := offer.Select(selection); !usage.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v; want %q", selection, err, want)
		}
	}
}

func TestSkippingKnobsLeavesTheOthersAsTheyWere(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		values := []space.Value{"a", "b", "c"}
		var all space.Offer
		var skip []string
		config := space.Config{}
		for i := range rapid.IntRange(1, 6).Draw(t, "knobs") {
			k := space.Knob{Name: space.Name(fmt.Sprint("k", i)), Values: values, Default: rapid.SampledFrom(values).Draw(t, "default")}
			if i > 0 && rapid.Bool().Draw(t, "conditional") {
				k.When = []space.Condition{{Knob: rapid.SampledFrom(all.Knobs.Names()).Draw(t, "parent"),
					Values: rapid.SliceOfN(rapid.SampledFrom(values), 1, 2).Draw(t, "when")}}
			}
			if all.Knobs = append(all.Knobs, k); rapid.Bool().Draw(t, "skipped") {
				skip = append(skip, string(k.Name))
			} else {
				config[k.Name] = rapid.SampledFrom(values).Draw(t, "value")
			}
		}
		selected, err := all.Select(space.Selection{Skip: skip})
		if err != nil {
			t.Fatal(err)
		}
		want := all.Knobs.Resolve(config)
		maps.DeleteFunc(want, func(name space.Name, _ space.Value) bool { return slices.Contains(skip, string(name)) })
		if got := selected.Knobs.Resolve(config); !maps.Equal(got, want) {
			t.Fatalf("got %s; want %s", got, want)
		}
		if len(selected.Knobs)+len(selected.LeftOut) != len(all.Knobs) {
			t.Fatalf("a knob is gone without a reason: %+v", selected)
		}
	})
}

func FuzzSelect(f *testing.F) {
	f.Add("tcp.*", "[a-f]*", "fabric=HS0,tcp.rmem=64k")
	f.Add("rails", "", "fabric=hs0,rails=2")
	f.Fuzz(func(t *testing.T, only, skip, set string) {
		words := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) }
		selected, err := offer.Select(space.Selection{Only: words(only), Skip: words(skip), Set: words(set)})
		if err != nil && !usage.Is(err) {
			t.Fatalf("not a usage error: %v", err)
		}
		for _, k := range selected.Knobs {
			if offered, _ := offer.Knobs.Find(k.Name); !slices.Contains(offered.Values, k.Default) {
				t.Errorf("%s is held at %q, which was not offered", k.Name, k.Default)
			}
		}
	})
}
