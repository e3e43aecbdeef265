package main

import (
	"github.com/spf13/cobra"

	"autotune/results"
)

func newListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the studies in the results folder",
		Long:  "List the studies in the results folder, oldest first. The last one is what the other\ncommands take when no STUDY is named.",
		Example: `  autotune list
  autotune list --dir /shared/tuning --json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return results.WriteList(a.term.Out, a.dir, a.term.JSON) },
	}
}
