package workloads

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"autotune/internal/show"
	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/knobs"
	"autotune/runners"
	"autotune/workloads/internal/profile"
)

// ProfileOptions says which command to record, and where.
type ProfileOptions struct {
	Cluster *runners.Cluster
	// Connect reaches the hosts that the ranks ran on, if Cluster lacks some of them.
	Connect func(ctx context.Context, hosts []string) (*runners.Cluster, error)
	// Request gives the command, and how to launch and build for its MPI.
	Request study.Request
	// File is the workload file to write.
	File string
	// Input and Output are the command's.
	Input  io.Reader
	Output io.Writer
	Notify func(string)
}

// ProfileAnswer says whether the fabric or the code limits a program.
type ProfileAnswer struct{ answer *profile.Answer }

// WriteText writes the answer for a person.
func (a *ProfileAnswer) WriteText(w io.Writer) error { return a.answer.WriteText(w) }

// MarshalJSON gives the keys of `autotune profile --json`.
func (a *ProfileAnswer) MarshalJSON() ([]byte, error) { return json.Marshal(a.answer) }

// Profile runs a command once, writes a workload that stands in for its MPI traffic, and measures that workload.
func Profile(ctx context.Context, o ProfileOptions) (*ProfileAnswer, error) {
	if err := profile.CheckOutput(o.File); err != nil {
		return nil, err
	}
	argv := o.Request.Command.Argv
	library, err := knobs.DetectMPI(ctx, knobs.MPIRequest{
		Command: argv, Launcher: strings.Join(o.Request.Launchers, " "), Named: o.Request.Library, Compiler: o.Request.Compiler,
	})
	if errors.Is(err, knobs.ErrNoMPI) {
		return nil, usage.Errorf("%w", err)
	} else if err != nil {
		return nil, err
	}
	o.Notify(fmt.Sprintf("Running the command once, with a profiling library built for %s.", library))
	run, status, err := profile.Record(ctx, o.Cluster, library, runners.Job{Argv: argv, Stdin: o.Input, Stdout: o.Output, Stderr: o.Output})
	if err != nil && status != 0 {
		err = fmt.Errorf("the command ended with status %d, and %w", status, err)
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	standIn, err := run.StandIn(profile.NameFor(o.File))
	if err != nil {
		return nil, err
	}
	if err := profile.Write(o.File, argv, run, standIn); err != nil {
		return nil, err
	}
	o.Notify(fmt.Sprintf("Wrote %s.", o.File))
	if status != 0 {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("the command ended with status %d; %s has the messages that it sent", status, o.File))
	}

	o.Notify("Measuring what the same pattern reaches here.")
	o.Request.Engine, o.Request.PPN = "mpi", run.PPN()
	if launcher := library.Identity().Launcher; len(o.Request.Launchers) == 0 && launcher != nil {
		o.Request.Launchers = []string{show.Command(launcher[0])}
	}
	answer := profile.NewAnswer(o.File, run, standIn)
	if err := measureStandIn(ctx, o, run, standIn.Workload, answer); err != nil {
		answer.Notes = append(answer.Notes, fmt.Sprintf("The fabric could not be measured beside the program: %v", err))
	}
	return &ProfileAnswer{answer}, ctx.Err()
}

func measureStandIn(ctx context.Context, o ProfileOptions, run *profile.Run, workload Workload, answer *profile.Answer) error {
	const runs = 3
	cluster := o.Cluster.Of(run.Nodes()...)
	if run.Nodes() == nil {
		var err error
		if cluster, err = o.Connect(ctx, run.Hosts); err != nil {
			return err
		}
		defer cluster.Close()
	}
	answer.Hosts = cluster.Hosts()
	inv, err := knobs.Survey(ctx, cluster, o.Request.Nodes.Devices)
	if err != nil {
		return err
	}
	bench, err := Open(ctx, Options{Cluster: cluster, Inventory: inv, Workloads: []Workload{workload}, Request: o.Request})
	if err != nil {
		return err
	}
	defer bench.Close()

	var times []float64
	for range runs {
		m, err := bench.Run(ctx, bench.Offer().Knobs.Resolve(nil), run.OwnSettings(), Sampling{Sustained: true})
		if err != nil {
			return err
		}
		if m.Status != study.Done {
			return fmt.Errorf("the stand-in's run was %s: %s", m.Status, m.Cause)
		}
		times = append(times, m.Cost)
		answer.AddStandIn(times, m.Proof)
	}
	curves, err := bench.Curves(ctx)
	for _, curve := range curves {
		answer.AddCurve(curve)
	}
	answer.Notes = append(answer.Notes, bench.notes...)
	return err
}
