package study_test

import (
	"strings"
	"testing"

	"autotune/internal/space"
	"autotune/internal/study"
)

func TestNarrowKeepsWholeKnobs(t *testing.T) {
	onFabric := []space.Condition{{Knob: space.Fabric, Values: []space.Value{"ib0"}}}
	s := &study.Study{
		Offer: space.Offer{Knobs: space.Space{
			{Name: space.Fabric, Scope: space.Job}, {Name: space.Rails, Scope: space.Job, When: onFabric},
			{Name: space.Wait, Scope: space.Job}, {Name: "mtu", Scope: space.Node, When: onFabric},
		}},
		Conclusion:   study.Conclusion{Best: space.Config{space.Fabric: "ib0", space.Rails: "2", space.Wait: "yield", "mtu": "9000"}},
		Variables:    []study.Variable{{Name: "DEVICES", Knob: space.Fabric}, {Name: "LANES", Knob: space.Rails}, {Name: "YIELD", Knob: space.Wait}, {Name: "LIST"}},
		Variants:     []study.Variant{{Without: []space.Name{space.Rails}, Variables: []study.Variable{{Name: "DEVICE", Knob: space.Fabric}, {Name: "YIELD", Knob: space.Wait}}}},
		NodeSettings: []study.NodeSetting{{Knob: "mtu", Key: "MTU"}},
	}
	for _, c := range []struct{ only, skip, want string }{
		{skip: "wait", want: "DEVICES LANES LIST MTU "},
		{only: "WAIT", want: "YIELD LIST "},
		{only: "mt*", want: "MTU "},
		{skip: "rails", want: "DEVICE YIELD MTU "},
		{only: "fabric", want: "DEVICE "},
		{skip: "fabric", want: "YIELD LIST MTU "},
		{only: "rails", want: "no effect without the change to fabric"},
		{only: "mut", want: `unknown knob "mut"`},
	} {
		var got string
		narrow, err := s.Narrow(strings.Fields(c.only), strings.Fields(c.skip))
		if err != nil {
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("%+v: %v", c, err)
			}
			continue
		}
		for _, v := range narrow.Variables {
			got += v.Name + " "
		}
		for _, n := range narrow.NodeSettings {
			got += n.Key + " "
		}
		if got != c.want || len(s.Variables) != 4 || len(s.Conclusion.Best) != 4 {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
