package site

import (
	"os/exec"
	"strings"
	"testing"

	"autotune/internal/inventory"
	"autotune/internal/study"
	"autotune/results"
	"autotune/test/rig"
)

func TestCompareFlagsOnlyAClearSlowdown(t *testing.T) {
	dir := t.TempDir()
	store := func(name string, nodes int, rate float64, costs ...float64) {
		s := Study(name, inventory.Inventory{Networks: []inventory.Network{{Name: "hs0", Measured: rate}}}, nodes)
		s.Conclusion.Verdict = study.Keep
		open, err := results.Create(dir, s)
		for i := 0; i < len(costs) && err == nil; i++ {
			err = open.AddTrial(study.Trial{Number: i + 1, Hosts: s.Site.Hosts, Measurement: study.Measurement{Status: study.Done, Cost: costs[i]}})
		}
		if err != nil || open.Close() != nil {
			t.Fatal(err)
		}
	}
	store("before", 2, 100, 1, 1.02, 0.98)
	store("slower", 2, 100, 3, 3.1, 2.9)
	store("rail", 2, 50, 1, 1.02, 0.98)
	store("noisy", 2, 90, 0.8, 1, 4)
	store("slightly", 2, 100, 1.05, 1.06, 1.04)
	store("larger", 8, 100, 3, 3.1, 2.9)
	store("faster", 2, 200, 0.5, 0.51, 0.49)
	for name, status := range map[string]int{"slower": 3, "rail": 3, "noisy": 0, "slightly": 0, "larger": 0, "faster": 0} {
		got := rig.Run(t, exec.Command(rig.Binary(t), "compare", "--dir", dir, "before", name, "--fail-if-slower"))
		if got.Status != status || strings.Contains(got.Stdout, "clearly slower") != (status == 3) {
			t.Errorf("%s: %s", name, got)
		}
	}
	rig.WantText(t, rig.Must(t, exec.Command(rig.Binary(t), "compare", "--dir", dir, "before", "slower")).Stdout, "3.00x as slow")
}
