package bench

import (
	"os"
	"testing"

	"autotune/knobs"
	"autotune/runners"
)

// Benchmarks that call the packages directly start this binary as their agents.
func TestMain(m *testing.M) {
	if status, handled := runners.Serve(os.Args[1:], func(agent *runners.Agent) {
		knobs.RegisterSurvey(agent)
		knobs.RegisterNode(agent)
	}); handled {
		os.Exit(status)
	}
	os.Exit(m.Run())
}
