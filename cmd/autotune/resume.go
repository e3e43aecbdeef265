package main

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"autotune/cmd/autotune/internal/target"
	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/results"
	"autotune/tuner"
)

func newResumeCommand(a *app) *cobra.Command {
	var limits study.Request
	var dryRun bool
	command := &cobra.Command{
		Use:   "resume [STUDY]",
		Short: "Go on with a study that was interrupted or is unproven",
		Long: `Go on with a study. An interrupted one gets the runs that it had left, and an unproven one
as many again. --trials and --budget set the size of this sitting instead.` + aboutStudyArgument,
		Example: `  autotune resume
  salloc -N2 autotune resume mine --trials 30`,
		Args: cobra.MaximumNArgs(1),
	}
	a.addRunFlags(command, &limits, &dryRun)
	command.RunE = a.withStudy(func(command *cobra.Command, s target.Stored) (err error) {
		if !s.Own() {
			return usage.Errorf("study %s is another user's, or in such a folder, and resuming would run the programs that it names; "+
				"start a study of your own, or copy it to a folder of yours if you trust it", s.Name)
		}
		request := s.Request
		request.Budget = cmp.Or(limits.Budget, request.Budget)
		switch left := request.Trials - len(s.Trials); {
		case command.Flags().Changed("trials"):
			request.Trials = limits.Trials
		case !s.Conclusion.Complete && left > 0:
			request.Trials = left
		case s.Conclusion.Complete && s.Conclusion.Verdict != study.Unproven && limits.Budget == 0:
			a.term.Note("Study " + s.Name + " is finished. To search further, add --trials N.")
			return a.show(s)
		}
		if request.Nodes, err = a.where.NodesOr(request.Nodes); err != nil {
			return err
		}
		if command.Flags().NArg() == 0 { // another may be the latest by the time a submitted job starts
			a.job.Args = append(a.job.Args, s.Name)
		}
		if a.job.Asked() || dryRun {
			return a.submitOrPlan(command.Context(), request, dryRun)
		}
		return a.resume(command.Context(), s, request)
	})
	return command
}

func (a *app) resume(ctx context.Context, s target.Stored, request study.Request) error {
	store, err := results.Open(".", filepath.Join(s.Dir, s.Name))
	if err != nil {
		return err
	}
	defer store.Close()
	watcher := a.term.Watch()
	err = tuner.Resume(ctx, store, request, a.tunerOptions(watcher))
	watcher.Close()
	return a.conclude(target.Stored{Study: store.Study(), Dir: s.Dir}, err)
}
