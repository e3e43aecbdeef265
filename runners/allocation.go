package runners

import (
	"context"
	"time"

	"autotune/runners/internal/agent"
	"autotune/runners/internal/scheduler"
)

const nameMethod Method[struct{}, string] = agent.MethodName

// Alloc is the nodes that a batch scheduler has given to the job in which we run.
type Alloc struct {
	// Scheduler is "slurm", "pbs", "lsf" or "sge". Only Slurm has a runner of its own; the others use ssh.
	Scheduler string
	Hosts     []string
	// PPN is the number of ranks that every host has room for, or 0 if the scheduler does not say.
	PPN int
	// Deadline is when the job will be ended, or zero if that is not known.
	Deadline time.Time
}

// Allocation reads the allocation from the environment.
func Allocation() (alloc Alloc, found bool, err error) {
	a, err := scheduler.Current()
	return Alloc(a), a.Scheduler != "", err
}

// SchedulerAnswers reports whether this machine can submit jobs to a batch scheduler.
func SchedulerAnswers() bool { return scheduler.Answers() }

// Exclusive returns an error that names the nodes on which Slurm could start another job, and the remedy.
// It is nil where Slurm does not answer, and for nodes that Slurm does not manage.
func (c *Cluster) Exclusive(ctx context.Context) error {
	if c.Runner() == runnerLab {
		return nil
	}
	hostnames, err := nameMethod.Each(ctx, c, func(int) struct{} { return struct{}{} })
	if err != nil {
		return err
	}
	return scheduler.CheckExclusive(ctx, c.Hosts(), hostnames)
}
