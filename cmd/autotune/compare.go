package main

import (
	"github.com/spf13/cobra"

	"autotune/results"
)

func newCompareCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "compare STUDY STUDY",
		Short: "Set two studies side by side, and say what else differed",
		Long: `Set two studies side by side, as before and after a driver upgrade: their verdicts, best
settings, phases and rails, and what differed in the nodes and software.

Each STUDY is a name from ` + "`autotune list`" + ` or the path of a study's folder.`,
		Example: "  autotune compare before-upgrade after-upgrade",
		Args:    cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			return results.WriteComparison(a.term.Out, a.dir, args[0], args[1], a.term.JSON)
		},
	}
}
