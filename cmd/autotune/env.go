package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"autotune/cmd/autotune/internal/target"
	"autotune/internal/inventory"
	"autotune/internal/study"
	"autotune/knobs"
	"autotune/results"
)

func newEnvCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "env [STUDY]",
		Short: "Print a study's job settings for a shell, a module system or a launcher",
		Long: `Print a study's job settings. They set nothing unless the verdict is improved.
It warns if the MPI found here, or this node's kernel or adapters, are not those that were measured.` + aboutStudyArgument,
		Example: `  eval "$(autotune env)"
  autotune env --format lua > ~/modulefiles/tuned.lua
  autotune env --format sbatch > tuned.sbatch && sbatch tuned.sbatch mpirun ./app`,
		Args: cobra.MaximumNArgs(1),
	}
	chosen := a.addFormatFlag(command, results.EnvFormats(), "sh")
	only := command.Flags().StringSlice("only", nil, "print only the settings of the knobs that match `GLOB,...`")
	skip := command.Flags().StringSlice("skip", nil, "leave out the settings of the knobs that match `GLOB,...`")
	command.RunE = a.withStudy(func(command *cobra.Command, s target.Stored) error {
		format, err := chosen()
		if err != nil {
			return err
		}
		selected, err := s.Narrow(*only, *skip)
		if err != nil {
			return err
		}
		if err := results.WriteEnv(a.term.Out, selected, s.Dir, cmp.Or(format, "sh")); err != nil {
			return err
		}
		for _, warning := range s.Outdated(command.Context(), surveyHere(command.Context(), s.Study)) {
			a.term.Note("autotune: warning: " + warning)
		}
		return nil
	})
	return command
}

// surveyHere describes this machine if it is one of the study's nodes. It serves only a warning, so a failure gives nil too.
func surveyHere(ctx context.Context, s *study.Study) *inventory.Inventory {
	cluster, err := target.Connect(ctx, study.Nodes{})
	if err != nil {
		return nil
	}
	defer cluster.Close()
	here, err := knobs.Survey(ctx, cluster, nil)
	if err != nil || !s.Site.Includes(here.Nodes[0]) {
		return nil
	}
	return here
}
