package main

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/results"
	"autotune/tuner"
)

func newResumeCommand(a *app) *cobra.Command {
	var limits study.Request
	command := &cobra.Command{
		Use:   "resume [STUDY]",
		Short: "Go on with a study that was interrupted or is unproven",
		Long: `Go on with a study, by default the latest. An interrupted study gets the runs that it had left, and an
unproven one as many again. --trials and --budget set the size of this sitting instead.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if a.submission.asked() {
				return a.submitResume(command.Context(), cmp.Or(args...), limits.Budget)
			}
			store, err := results.Open(a.dir, cmp.Or(args...))
			if err != nil {
				return err
			}
			defer store.Close()
			stored := store.Study()
			if !isOwn(filepath.Join(store.Dir(), stored.Name, "study.db")) {
				return usage.Errorf("study %s is another user's, and resuming would run the programs that it names; "+
					"start a study of your own, or copy its folder if you trust it", stored.Name)
			}
			request := stored.Request
			request.Budget = cmp.Or(limits.Budget, request.Budget)
			switch left := request.Trials - len(stored.Trials); {
			case command.Flags().Changed("trials"):
				request.Trials = limits.Trials
			case !stored.Conclusion.Complete && left > 0:
				request.Trials = left
			case stored.Conclusion.Complete && stored.Conclusion.Verdict != study.Unproven && limits.Budget == 0:
				fmt.Fprintf(a.stderr, "Study %s is finished. To search further, add --trials N.\n", stored.Name)
				return a.printResult(stored, store.Dir())
			}
			if request.Nodes, err = a.nodesOr(request.Nodes); err != nil {
				return err
			}
			options, screen := a.tunerOptions()
			err = tuner.Resume(command.Context(), store, request, options)
			screen.close()
			if err != nil {
				return withResumeCommand(err, store.Dir())
			}
			return a.printResult(stored, store.Dir())
		},
	}
	addLimitFlags(command.Flags(), &limits)
	a.submission.addFlags(command.Flags())
	command.Flags().Lookup("trials").DefValue = "0" // the default is the study's, not 60
	return command
}
