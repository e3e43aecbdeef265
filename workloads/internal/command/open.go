package command

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"

	"autotune/internal/inventory"
	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/knobs"
	"autotune/runners"
	"autotune/workloads/internal/step"
)

// Check finds the mistakes in a command that show without running it.
func Check(c study.Command) error {
	program := c.Argv[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(c.Dir, program)
	}
	if _, err := exec.LookPath(program); err != nil {
		return usage.Errorf("cannot run %q: %w; give a program after --, or a line of shell as: -- sh -c 'LINE'", c.Argv[0], errors.Unwrap(err))
	}
	_, err := ParseMetric(c)
	return err
}

// Open finds the MPI library that the request's command uses, if any.
func Open(ctx context.Context, cluster *runners.Cluster, inv *inventory.Inventory, request study.Request) (*Engine, error) {
	metric, err := ParseMetric(request.Command)
	if err != nil {
		return nil, err
	}
	e := &Engine{cluster: cluster, inventory: inv, command: request.Command, metric: metric}
	where := knobs.MPIRequest{Command: request.Command.Argv, Named: request.Library, Compiler: request.Compiler}
	switch len(request.Launchers) {
	case 0:
	case 1:
		where.Launcher = request.Launchers[0]
	default:
		return nil, usage.Errorf("a command is built for one MPI library, so give --mpirun once; to compare libraries, use --workload")
	}
	library, err := knobs.DetectMPI(ctx, where)
	if errors.Is(err, knobs.ErrNoMPI) {
		return e, nil
	} else if err != nil {
		return nil, err
	}
	e.library, e.knobs = library, library.Knobs(inv, knobs.MPIUse{})
	e.launcherEnv, err = library.Environment(ctx, cluster)
	return e, err
}

// Job says what a resolved configuration, with the variables of a knob file, means for the command.
func (e *Engine) Job(config space.Config, extra []study.Variable) study.Job {
	if e.knobs == nil { // without MPI, its messages may take any network
		return study.Job{Rails: e.inventory.Networks, Variables: extra}
	}
	return study.Job{MPI: e.library.Identity(), Rails: e.knobs.Rails(config), Variables: e.knobs.Variables(config, extra)}
}

// Library identifies the command's MPI library, and is zero if it has none.
func (e *Engine) Library(config space.Config) study.Library { return e.Job(config, nil).MPI }

// Offer returns the knobs of the command's MPI library.
func (e *Engine) Offer() space.Offer {
	if e.knobs == nil {
		return space.Offer{LeftOut: []space.LeftOut{{Knob: space.Fabric,
			Reason: "no MPI launcher was found in the command; name its library with --mpirun or --mpi NAME:VERSION"}}}
	}
	return e.knobs.Offer()
}

// NodeOptions says which networks the command's messages travel on.
func (e *Engine) NodeOptions() knobs.NodeOptions {
	return knobs.NodeOptions{Job: e.Offer().Knobs, Messages: func(config space.Config) []inventory.Network { return e.Job(config, nil).Rails }}
}

// Variables returns the variables of Job.
func (e *Engine) Variables(config space.Config, extra []study.Variable) []study.Variable {
	return e.Job(config, extra).Variables
}

// Notes returns what the user should know about their library, environment and command line.
func (e *Engine) Notes() []string {
	if e.knobs == nil {
		return nil
	}
	notes := append(e.knobs.Notes(), step.IPoIBNotes(e.inventory)...)
	if e.cluster.Runner() == "local" {
		notes = append(notes, "Only this machine was surveyed. If the command starts ranks elsewhere, name those nodes with --hosts: "+
			"only then are their fabrics tuned, and their ranks ended after a hang.")
	}
	return notes
}
