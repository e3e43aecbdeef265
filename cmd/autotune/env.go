package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"autotune/internal/inventory"
	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/knobs"
	"autotune/results"
)

func newEnvCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "env [STUDY]",
		Short: "Print a study's job settings for a shell, a module system or a launcher",
		Long: `Print a study's job settings. They set nothing unless the verdict is improved.
It warns if the MPI found here, or this node's kernel or adapters, are not those that were measured.

` + aboutStudyArgument,
		Example: `  eval "$(autotune env)"
  autotune env --format lua > ~/modulefiles/tuned.lua
  autotune env --format sbatch > tuned.sbatch && sbatch tuned.sbatch mpirun ./app`,
		Args: cobra.MaximumNArgs(1),
	}
	chosen := a.addFormatFlag(command, results.EnvFormats(), "sh")
	command.RunE = a.withStudy(func(command *cobra.Command, s *study.Study, dir string) error {
		format, err := chosen()
		if err != nil {
			return err
		}
		if err := results.WriteEnv(a.stdout, s, dir, cmp.Or(format, "sh")); err != nil {
			return err
		}
		for _, warning := range results.Outdated(command.Context(), s, a.surveyHere(command.Context(), s)) {
			fmt.Fprintln(a.stderr, "autotune: warning:", warning)
		}
		return nil
	})
	return command
}

// surveyHere describes this machine if it is one of the study's nodes. It serves only a warning, so a failure gives nil too.
func (a *app) surveyHere(ctx context.Context, s *study.Study) *inventory.Inventory {
	cluster, err := a.connect(ctx, study.Nodes{})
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

// addFormatFlag adds --format, for which --json may stand. chosen gives "" if neither was given.
func (a *app) addFormatFlag(command *cobra.Command, formats []string, otherwise string) (chosen func() (string, error)) {
	format := command.Flags().String("format", "", fmt.Sprintf("`FORMAT` to print: %s (default: %s)", strings.Join(formats, ", "), otherwise))
	completeFlag(command, "format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	return func() (string, error) {
		switch {
		case !a.json:
			return *format, nil
		case *format != "" && !strings.EqualFold(*format, "json"):
			return "", usage.Errorf("--json and --format %q ask for different things; keep one", *format)
		}
		return "json", nil
	}
}
