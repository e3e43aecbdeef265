package workloads

import (
	"fmt"
	"testing"

	"autotune/internal/space"
	"autotune/internal/study"
)

func TestTimedCollectivesKeepOnlyTheirRules(t *testing.T) {
	knob := func(name space.Name) space.Knob {
		return space.Knob{Name: name, Default: space.Unset, Values: []space.Value{space.Unset, "ring", study.ByRules}}
	}
	offer := space.Offer{Knobs: space.Space{knob("a"), knob("b")}}
	for want, record := range map[string]*study.Study{
		"a[(unset) rules] [a=rules]": {Rules: []study.Rule{{Knob: "a"}}},
		// A study that began without rules goes on with its algorithms.
		"a[(unset) ring] b[(unset) ring] []": {Offer: offer, Trials: []study.Trial{{Config: space.Config{"a": "ring"}}}},
	} {
		narrow, got := narrowToRules(offer, record), ""
		for _, k := range narrow.Knobs {
			got += fmt.Sprint(k.Name, k.Values) + " "
		}
		if got += fmt.Sprint(narrow.Early); got != want || len(narrow.Knobs)+len(narrow.LeftOut) != 2 {
			t.Errorf("got %s, want %s; left out: %v", got, want, narrow.LeftOut)
		}
	}
}
