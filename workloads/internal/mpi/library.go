package mpi

import (
	"cmp"
	"context"
	"crypto/sha256"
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
	"autotune/internal/usage"
	"autotune/knobs"
	"autotune/runners"
	"autotune/workloads/internal/step"
)

const finalizeGrace = 4 * time.Second

// library runs trials with one MPI library.
type library struct {
	*knobs.MPI
	knobs   *knobs.MPIKnobs
	cluster *runners.Cluster
	inv     *inventory.Inventory
	driver  driver
	env     []string
	place   knobs.MPIPlacement
	notes   []string
}

func openLibrary(ctx context.Context, cluster *runners.Cluster, inv *inventory.Inventory, mpi *knobs.MPI, o Options) (*library, error) {
	l := &library{MPI: mpi, cluster: cluster, inv: inv, place: placement(cluster, inv, o.PPN)}
	if mpi.Command(l.place) == nil {
		return nil, usage.Errorf("--mpi names %s, but there is no launcher to run a workload with; give --mpirun", mpi)
	}
	if err := l.chooseDriver(ctx, o.Compiler); err != nil {
		return nil, err
	}
	_, computes := l.driver.(stepProgram)
	use := knobs.MPIUse{Ranks: l.place.Ranks(), Collectives: map[knobs.MPICollective][]int{}}
	for _, phase := range o.Phases {
		name := knobs.MPICollective(phase.Pattern)
		use.Collectives[name] = append(use.Collectives[name], phase.Sizes...)
		use.Overlaps = use.Overlaps || computes && phase.Pattern == step.Overlap
	}
	l.knobs = mpi.Knobs(inv, use)

	var err error
	if l.env, err = mpi.Environment(ctx, cluster); err != nil {
		return nil, err
	}
	// An admin tunes nodes as root, and the program is autotune's own.
	if os.Geteuid() == 0 {
		l.env = append(l.env, "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
	}
	return l, l.probe(ctx)
}

func placement(cluster *runners.Cluster, inv *inventory.Inventory, ppn int) knobs.MPIPlacement {
	p := knobs.MPIPlacement{Hosts: cluster.Hosts(), PPN: max(1, ppn)}
	if inv.OneStack() {
		p.Hosts, p.PPN = p.Hosts[:1], max(2, len(p.Hosts)*p.PPN)
		if cluster.Runner() == "local" || cluster.Loopback() {
			p.Hosts = nil
		}
	}
	sharing := p.PPN
	if cluster.Runner() == "lab" {
		sharing = p.Ranks()
	}
	p.Crowded = slices.ContainsFunc(inv.Nodes, func(n inventory.Node) bool { return n.CPUs < sharing })
	if job, found, _ := runners.Allocation(); found && job.PPN > 0 && job.PPN < p.PPN {
		p.Crowded = true
	}
	return p
}

func (l *library) chooseDriver(ctx context.Context, compiler string) error {
	program, err := Build(ctx, l.MPI, compiler)
	if err == nil {
		var path string
		path, err = l.cluster.Put(ctx, fmt.Sprintf("step-%.6x", sha256.Sum256(program)), program)
		l.driver = stepProgram(path)
		return err
	}
	var name string
	if l.driver, name = benchmarkOf(l.MPI, l.cluster); l.driver == nil || compiler != "" {
		return err
	}
	l.notes = append(l.notes, fmt.Sprintf("No compiler for %s works here, so the workload runs through %s: payloads are not checked, and overlap is not measured.", l.MPI, name))
	return nil
}

func layoutOf(p knobs.MPIPlacement) layout {
	if len(p.Hosts) < 2 {
		return layout{nodes: p.PPN, ppn: 1}
	}
	return layout{nodes: len(p.Hosts), ppn: p.PPN}
}

func (l *library) run(ctx context.Context, r step.Run) (step.Result, error) {
	counters, err := knobs.Watch(ctx, l.cluster, l.inv)
	if err != nil {
		return step.Result{}, err
	}
	timings, reported, err := l.measure(ctx, l.place, r)
	if err != nil {
		return step.Result{}, err
	}
	var payload int64
	for it, t := range timings {
		// A benchmark times an overlap as an exchange, which is counted already.
		if len(l.place.Hosts) > 1 && (it.pattern != step.Overlap || !t.composed) {
			payload += layoutOf(l.place).crossing(it) * t.operations
		}
	}
	rails := l.knobs.Rails(r.Config)
	counted, err := counters.Prove(ctx, rails, payload)
	if err != nil {
		return step.Result{}, err
	}
	reached, err := compareWithLinks(rails, layoutOf(l.place), timings)
	return step.Result{Phases: phaseTimes(r.Phases, timings), Proof: reported + "; " + counted + reached}, err
}

// measure returns the times, and what the library said about its transport.
func (l *library) measure(ctx context.Context, place knobs.MPIPlacement, r step.Run) (map[item]timing, string, error) {
	trial, err := l.knobs.Trial(r.Config, r.Extra)
	if err != nil {
		return nil, "", err
	}
	limited, cancel := context.WithTimeoutCause(ctx, r.Deadline, study.Faultf(study.Hung, "the job did not end within %v", r.Deadline.Round(time.Millisecond)))
	defer cancel()
	timings, err := l.driver.measure(limited, func(ctx context.Context, program ...string) (string, error) {
		return l.launch(ctx, trial, l.Command(place, program...))
	}, layoutOf(place), newPlan(r.Phases), allowance{r.Window, l.rate(r.Config), r.Sustained})
	if err != nil {
		return nil, "", err
	}
	reported, err := trial.Proof()
	return timings, reported, err
}

// rate is what raw transfers reached on a configuration's rails, or else on the fastest network.
func (l *library) rate(config space.Config) float64 {
	var asked, fastest float64
	for _, rail := range l.knobs.Rails(config) {
		asked += rail.Measured
	}
	for _, network := range l.inv.Networks {
		fastest = max(fastest, network.Measured)
	}
	return cmp.Or(asked, fastest, assumedRate)
}

var errFinalizeHangs = errors.New("the job hangs in MPI_Finalize")

// launch returns a job's standard output. A job that hangs after its last result has still measured it.
func (l *library) launch(ctx context.Context, trial *knobs.MPITrial, argv []string) (string, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var stdout, stderr output
	stdout.complete = func() { time.AfterFunc(finalizeGrace, func() { stop(errFinalizeHangs) }) }
	status, err := l.cluster.Launch(ctx, runners.Job{
		Argv: argv, Env: slices.Concat(l.env, trial.Env), Unset: trial.Unset,
		Stdout: io.MultiWriter(&stdout, trial.Writer()), Stderr: io.MultiWriter(&stderr, trial.Writer()),
	})
	hung, late := errors.AsType[*study.Fault](context.Cause(ctx))
	switch {
	case err == nil && status != 0:
		return "", study.Faultf(study.Failed, "the job ended with status %d\n%s", status, cmp.Or(stderr.complaint(), stdout.complaint()))
	case err == nil || errors.Is(err, runners.ErrNodeLost):
	case errors.Is(context.Cause(ctx), errFinalizeHangs):
		err = nil
	case late:
		err = study.Faultf(study.Hung, "%s", strings.TrimSpace(hung.Cause+"\n"+stderr.complaint()))
	}
	return stdout.String(), err
}
