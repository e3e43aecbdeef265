package main

import (
	"github.com/spf13/cobra"

	"autotune/internal/study"
	"autotune/results"
)

const aboutStudyArgument = "STUDY is a name from `autotune list` or the path of a study's folder. It defaults to the latest."

func newShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "show [STUDY]",
		Short: "Print a study's verdict and summary",
		Long:  "Print the summary that a study ended with, or its state so far if it is still running.\n\n" + aboutStudyArgument,
		Example: `  autotune show
  autotune show cfd-20270104-091500 --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.withStudy(func(_ *cobra.Command, s *study.Study, dir string) error {
			if a.json {
				return results.WriteJSON(a.stdout, s, dir)
			}
			return results.WriteSummary(a.stdout, s, dir)
		}),
	}
}

// withStudy makes the RunE of a command that reads [STUDY]. dir is the results folder that holds it.
func (a *app) withStudy(run func(command *cobra.Command, s *study.Study, dir string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		name := ""
		if len(args) > 0 {
			name = args[0]
		}
		s, dir, err := results.Find(a.dir, name)
		if err != nil {
			return err
		}
		return run(command, s, dir)
	}
}
