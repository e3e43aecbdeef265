// Package command measures the user's own command, by its wall time or by a number that it prints.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"autotune/internal/inventory"
	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/knobs"
	"autotune/runners"
)

// Without --timeout, a run is hung once it has taken this much longer than the first, which is the baseline.
const (
	hangFactor = 5
	hangGrace  = 10 * time.Second
)

// Engine runs one command again and again.
type Engine struct {
	cluster   *runners.Cluster
	inventory *inventory.Inventory
	command   study.Command
	start     start
	metric    *metric
	// library and knobs are nil for a command that uses no MPI.
	library     *knobs.MPI
	knobs       *knobs.MPIKnobs
	launcherEnv []string
	// firstRun and firstWork are those of the first run that succeeded, which is the baseline.
	firstRun  time.Duration
	firstWork *study.Work
}

// Run makes one run under a resolved configuration. A run whose wall time passes cutAbove,
// unless that is zero, is cut short. A run that is no data point gives a *study.Fault.
func (e *Engine) Run(ctx context.Context, config space.Config, extra []study.Variable, cutAbove time.Duration) (study.Measurement, error) {
	out := newOutput(e.metric)
	if e.command.MetricFile != "" {
		out = newOutput(nil)
	}
	out.fromMPI = e.knobs != nil
	var took time.Duration
	job := runners.Job{Dir: e.command.Dir, Stdout: out.writer(), Stderr: out.writer(), Took: &took}
	prove, err := e.configure(&job, config, extra)
	if err != nil {
		return study.Measurement{}, err
	}
	if err := e.hook(ctx, "--before", e.command.Before, job); err != nil {
		return study.Measurement{}, err
	}
	if e.command.Input != "" {
		input, err := os.Open(e.command.Input)
		if err != nil {
			return study.Measurement{}, noInput(e.command.Input, err)
		}
		defer input.Close()
		job.Stdin = input
	}
	var files metricFiles
	if e.command.MetricFile != "" {
		files = watchMetricFiles(e.command)
	}
	counters, err := knobs.Watch(ctx, e.cluster, e.inventory)
	if err != nil {
		return study.Measurement{}, err
	}
	limit := e.deadline()
	cutting := e.metric == nil && cutAbove > 0 && (limit == 0 || cutAbove < limit)
	if cutting {
		limit = cutAbove
	}
	err = e.launch(ctx, "the command", e.start.job(job), limit, out)
	if fault, ok := errors.AsType[*study.Fault](err); ok && fault.Status == study.Hung && cutting {
		cause := fmt.Sprintf("stopped after %s, far slower than the best", limit.Round(time.Millisecond))
		return study.Measurement{Status: study.Cut, Cost: limit.Seconds(), Cause: cause}, nil
	} else if err != nil {
		return study.Measurement{}, err
	}
	m := study.Measurement{Status: study.Done, CommandSeconds: took.Seconds(), Work: out.work()}
	if m.Proof, err = prove(ctx, counters); err != nil {
		return m, err
	}
	m.Cost = took.Seconds()
	if e.metric != nil {
		if err := e.readMetric(&m, out, files); err != nil {
			return m, err
		}
	}
	if err := e.hook(ctx, "--validate", e.command.Validate, job); err != nil {
		return m, err
	}
	e.firstRun, e.firstWork = cmp.Or(e.firstRun, took), cmp.Or(e.firstWork, new(m.Work))
	if sign := lessWork(*e.firstWork, m.Work, e.command.MetricCombine); sign != "" && e.command.Validate == "" {
		return m, out.fault(study.Void, sign)
	}
	return m, nil
}

type proof func(context.Context, *knobs.Counters) (string, error)

// configure gives the job its environment, and returns the judge of whether that took effect.
func (e *Engine) configure(job *runners.Job, config space.Config, extra []study.Variable) (proof, error) {
	if e.knobs == nil {
		for _, v := range extra {
			if v.Remove {
				job.Unset = append(job.Unset, v.Name)
			} else {
				job.Env = append(job.Env, v.Name+"="+v.Value)
			}
		}
		return func(context.Context, *knobs.Counters) (string, error) { return "", nil }, nil
	}
	trial, err := e.knobs.Trial(config, extra)
	if err != nil {
		return nil, err
	}
	job.Env, job.Unset = slices.Concat(e.launcherEnv, trial.Env), trial.Unset
	job.Stdout, job.Stderr = io.MultiWriter(job.Stdout, trial.Writer()), io.MultiWriter(job.Stderr, trial.Writer())
	return func(ctx context.Context, counters *knobs.Counters) (string, error) {
		reported, err := trial.Proof()
		if err != nil || len(e.inventory.Nodes) == 1 {
			return reported, err
		}
		counted, err := counters.Prove(ctx, e.knobs.Rails(config), 0)
		return strings.TrimPrefix(reported+"; "+counted, "; "), err
	}, nil
}

// readMetric makes the metric a run's cost.
func (e *Engine) readMetric(m *study.Measurement, out *output, files metricFiles) (err error) {
	source := "the command's output"
	if e.command.MetricFile != "" {
		logged := newOutput(e.metric)
		if err := files.copyNew(logged.writer()); err != nil {
			return out.fault(study.Failed, err.Error())
		}
		out, source = logged, e.command.MetricFile
		m.Work.MetricLines = logged.work().MetricLines
	}
	if m.Cost, err = out.value(source); err == nil && e.command.Maximize {
		m.Cost = 1 / m.Cost
	}
	return err
}

func (e *Engine) deadline() time.Duration {
	if e.command.Timeout > 0 || e.firstRun == 0 {
		return e.command.Timeout
	}
	return hangFactor*e.firstRun + hangGrace
}

// hook runs a line of shell in the environment of a run.
func (e *Engine) hook(ctx context.Context, flag, script string, run runners.Job) error {
	if script == "" {
		return nil
	}
	out := newOutput(nil)
	job := runners.Job{Argv: []string{"sh", "-c", script}, Env: run.Env, Unset: run.Unset, Dir: run.Dir, Stdout: out.writer(), Stderr: out.writer()}
	// Copying a case or comparing its results can take far longer than the run itself.
	return e.launch(ctx, "the "+flag+" command", job, e.command.Timeout, out)
}

func (e *Engine) launch(ctx context.Context, what string, job runners.Job, limit time.Duration, out *output) error {
	limited := ctx
	if limit > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	status, err := e.cluster.Launch(limited, job)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case e.start.checkGuards() != nil:
		return e.start.checkGuards()
	case errors.Is(err, context.DeadlineExceeded):
		return out.fault(study.Hung, fmt.Sprintf("%s was killed after %s (--timeout sets the limit)", what, limit.Round(time.Millisecond)))
	case err == nil && status != 0:
		return out.fault(study.Failed, fmt.Sprintf("%s ended with status %d", what, status))
	}
	return err
}
