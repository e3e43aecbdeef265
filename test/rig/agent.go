package rig

import (
	"os"

	"autotune/runners"
)

// ServeAgent does not return if the test binary was started as a node's agent. A test package that opens
// a cluster itself calls it first in TestMain, with the services that its agents need.
func ServeAgent(services ...func(*runners.Agent)) {
	status, handled := runners.Serve(os.Args[1:], func(agent *runners.Agent) {
		for _, register := range services {
			register(agent)
		}
	})
	if handled {
		os.Exit(status)
	}
}
