package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/syntax"

	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/results"
	"autotune/runners"
	"autotune/tuner"
	"autotune/workloads"
)

const defaultTrials = 60

func newTuneCommand(a *app) *cobra.Command {
	var (
		request study.Request
		name    string
		dryRun  bool
	)
	command := &cobra.Command{
		Use:   "autotune (--workload NAME|FILE[,...] | -- COMMAND...)",
		Short: "Find the fabric settings that make your work fastest, by measuring them",
		Long: `autotune changes fabric settings, measures a workload or your own command after each change,
and confirms the best settings against the current ones. It writes them as an env file for jobs
and as setup files for nodes. No node is changed unless --scope says so.`,
		Example: `  autotune --workload cfd                          try it in a lab on this machine
  autotune --workload cfd --hosts 'n[01-08]'       tune job settings on real nodes
  salloc -N4 autotune --workload md                tune inside a Slurm allocation
  autotune --hosts n1,n2 -- mpirun -H n1,n2 ./app  tune your own program
  autotune --workload cfd,storage --hosts n1,n2 --scope all --sudo`,
		Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 && command.Flags().NFlag() == 0 {
				return usage.Errorf("nothing to tune; try `autotune --workload cfd`, or see `autotune --help`")
			}
			if err := a.completeRequest(command, args, &request); err != nil {
				return err
			}
			if len(request.Workloads) == 0 && len(request.Command.Argv) == 0 {
				return usage.Errorf("nothing to tune; add --workload (%s), or a command after --", strings.Join(workloads.Builtins(), ", "))
			}
			if !command.Flags().Changed("seed") {
				request.Seed = uint64(rand.Uint32())
			}
			if a.submission.asked() {
				return a.submit(command.Context(), request, dryRun)
			}
			if dryRun {
				return a.preview(command.Context(), request, true)
			}
			return a.tune(command.Context(), request, name)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	addSpaceFlags(flags, &request)
	addLimitFlags(flags, &request)
	flags.Uint64Var(&request.Seed, "seed", 0, "`N` that makes the search repeatable (default: random)")
	flags.StringVar(&name, "name", "", "name of the new `STUDY` (default: the workload and the time)")
	flags.BoolVar(&dryRun, "dry-run", false, "print the plan, and change nothing")
	a.submission.addFlags(flags)
	flags.IntVar(&request.GroupSize, "group-size", 0, "search on groups of `N` nodes side by side")
	flags.IntSliceVar(&request.Scale, "scale", nil, "also measure the baseline and the winner on `N,...` nodes")
	flags.StringVar(&request.Command.Metric, "metric", "", "judge a command by the first group of this `REGEX`'s last match, not by wall time")
	flags.BoolVar(&request.Command.Maximize, "maximize", false, "a higher --metric is better")
	flags.StringVar(&request.Command.Before, "before", "", "shell `COMMAND` that resets the case before each run")
	flags.StringVar(&request.Command.Validate, "validate", "", "shell `COMMAND` that fails if a run's answer is wrong")
	flags.DurationVar(&request.Command.Timeout, "timeout", 0, "`TIME` after which a command counts as hung (default: 5 times the baseline's, plus 10s)")
	return command
}

// addSpaceFlags adds the flags that decide which knobs a study has.
func addSpaceFlags(flags *pflag.FlagSet, request *study.Request) {
	flags.StringSliceVarP(&request.Workloads, "workload", "w", nil, "`NAME|FILE,...` to tune for: "+strings.Join(workloads.Builtins(), ", "))
	flags.StringVar(&request.Scope, "scope", "", "`WHAT` to change: job, node or all (default job; in the lab, all)")
	flags.StringVar(&request.Engine, "engine", "auto", "`ENGINE` that runs a workload: auto, mpi, verbs or tcp")
	flags.StringArrayVar(&request.Launchers, "mpirun", nil, "MPI launcher `COMMAND`, with any options; repeat it to compare libraries")
	flags.StringVar(&request.Compiler, "mpicc", "", "`PATH` of the compiler of the launcher's library")
	flags.StringVar(&request.Library, "mpi", "", "`NAME:VERSION` of an MPI library that the command bundles")
	flags.IntVar(&request.PPN, "ppn", 0, "`N` ranks on each node (default: the allocation's or host file's, else 1)")
	flags.StringVar(&request.KnobFile, "knobs", "", "YAML `FILE` of your own variables to tune")
	flags.StringSliceVar(&request.Only, "only", nil, "tune only the knobs that match `GLOB,...`")
	flags.StringSliceVar(&request.Skip, "skip", nil, "leave alone the knobs that match `GLOB,...`")
	flags.StringArrayVar(&request.Set, "set", nil, "hold `KNOB=VALUE` in every run, the baseline's too")
}

func addLimitFlags(flags *pflag.FlagSet, request *study.Request) {
	flags.IntVar(&request.Trials, "trials", defaultTrials, "at most `N` runs, confirmation included")
	flags.DurationVar(&request.Budget, "budget", 0, "at most this much `TIME`, such as 10m")
}

// completeRequest adds the command after -- and the nodes to what the flags gave.
func (a *app) completeRequest(command *cobra.Command, args []string, request *study.Request) (err error) {
	if len(args) > 0 && command.ArgsLenAtDash() != 0 {
		return strayWord(command.Root(), args[0])
	}
	if len(args) > 0 {
		if len(request.Workloads) > 0 {
			return usage.Errorf("both --workload and a command were given; keep one")
		}
		request.Command.Argv = args
		if request.Command.Dir, err = os.Getwd(); err != nil {
			return err
		}
	}
	for _, flag := range []string{"metric", "maximize", "before", "validate", "timeout"} {
		if len(args) == 0 && command.Flags().Changed(flag) {
			return usage.Errorf("--%s is for tuning a command; put the command after --, or remove the flag", flag)
		}
	}
	if request.Nodes, err = a.nodes(); err != nil {
		return err
	}
	if !command.Flags().Changed("ppn") {
		request.PPN = a.slots
	} else if request.PPN < 1 {
		return usage.Errorf("--ppn %d leaves no ranks; give 1 or more", request.PPN)
	}
	if request.Nodes.Runner == "" && len(request.Workloads) > 0 && !a.submission.asked() {
		request.Nodes.Runner = "lab"
		return refuseLabOnCluster(request.Workloads)
	}
	return nil
}

func strayWord(root *cobra.Command, word string) error {
	var names []string
	for _, command := range root.Commands() {
		if !command.Hidden {
			names = append(names, command.Name())
		}
	}
	if slices.Contains(workloads.Builtins(), strings.ToLower(word)) {
		return usage.Errorf("%q is a workload; write it as --workload %s, with commas between several", word, word)
	}
	return usage.Errorf("unknown command %q; %s (a program to tune goes after --)", word, usage.Suggest(word, names))
}

// refuseLabOnCluster keeps someone with real nodes from taking the lab's answer for theirs.
func refuseLabOnCluster(loads []string) error {
	adapters, _ := filepath.Glob("/sys/class/infiniband/*")
	tune := "autotune --workload " + shellWord(strings.Join(loads, ","))
	reason, ways := "has an RDMA adapter", []string{tune + " --hosts 'NODE1,NODE2'"}
	if runners.SchedulerAnswers() {
		reason, ways = "can reach a scheduler", append(ways, "salloc -N2 "+tune, tune+" --submit --nodes 2")
	} else if len(adapters) == 0 {
		return nil
	}
	return usage.Errorf("no nodes were named, and this machine %s. To tune the real nodes:\n  %s\nTo try the lab all the same:\n  %s --runner lab",
		reason, strings.Join(ways, "\n  "), tune)
}

func (a *app) tune(ctx context.Context, request study.Request, name string) error {
	options, screen := a.tunerOptions()
	options.Name = name
	result, err := tuner.Tune(ctx, request, options)
	screen.close()
	if err != nil {
		return withResumeCommand(err, a.dir)
	}
	return a.printResult(result, a.dir)
}

func (a *app) tunerOptions() (tuner.Options, *terminal) {
	screen := newTerminal(a)
	return tuner.Options{Connect: a.connect, Terminal: screen, Dir: a.dir, Version: version()}, screen
}

func (a *app) printResult(result *study.Study, dir string) error {
	if a.json {
		return results.WriteJSON(a.stdout, result, dir)
	}
	return results.WriteSummary(a.stdout, result, dir)
}

func withResumeCommand(err error, dir string) error {
	stopped, ok := errors.AsType[*tuner.Interrupted](err)
	if !ok {
		return err
	}
	resume := "autotune resume " + shellWord(stopped.Study)
	if dir != results.DefaultDir {
		resume += " --dir " + shellWord(dir)
	}
	return fmt.Errorf("%w\nThe %d finished trials are kept. To go on: %s", err, stopped.Trials, resume)
}

func shellWord(text string) string {
	word, _ := syntax.Quote(text, syntax.LangBash) // only a NUL cannot be quoted, and no argument holds one
	return word
}
