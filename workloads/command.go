package workloads

import (
	"context"

	"autotune/internal/inventory"
	"autotune/internal/study"
	"autotune/runners"
	"autotune/workloads/internal/command"
)

// Command measures the user's own command.
type Command = command.Engine

// Recording is what the profiled first run of a command showed.
type Recording = command.Recording

// NoMessages is the obstacle of a command that was profiled, but sent nothing that a workload could repeat.
const NoMessages = command.NoMessages

// CheckCommand finds the mistakes in a command that show without running it.
func CheckCommand(c study.Command) error { return command.Check(c) }

// CommandJob returns the command as it has to be launched: behind its interpreter where the kernel would not start it,
// and with the variables that its scheduler would set.
func CommandJob(c study.Command) (runners.Job, error) { return command.Job(c) }

// PrepareCommand is Prepare for the request's command.
func PrepareCommand(ctx context.Context, request study.Request) error {
	return command.Prepare(ctx, request)
}

// OpenCommand makes the request's command ready to run, with the knobs of its MPI library.
func OpenCommand(ctx context.Context, cluster *runners.Cluster, inv *inventory.Inventory, request study.Request) (*Command, error) {
	return command.Open(ctx, cluster, inv, request)
}
