package bench

import (
	"os"
	"testing"

	"autotune/knobs"
	"autotune/test/rig"
)

// Benchmarks that call the packages directly start this binary as their agents.
func TestMain(m *testing.M) {
	rig.ServeAgent(knobs.RegisterSurvey, knobs.RegisterNode)
	os.Exit(m.Run())
}
