package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"autotune/workloads"
)

func newWorkloadsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "workloads [NAME|FILE]",
		Short: "List the built-in workloads, or print one's file",
		Long: `List the built-in workloads. With a name, print that workload's file, whose comments
say what it stands for. With a file of your own, check it and print it.`,
		Example: `  autotune workloads
  autotune workloads cfd > solver.yaml`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return workloads.Builtins(), cobra.ShellCompDirectiveDefault
		},
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.listWorkloads()
			}
			workload, file, err := workloads.Load(args[0])
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(workload)
			}
			_, err = io.WriteString(a.stdout, file.Text)
			return err
		},
	}
}

func (a *app) listWorkloads() error {
	var all []workloads.Workload
	for _, name := range workloads.Builtins() {
		workload, _, err := workloads.Load(name)
		if err != nil {
			return err
		}
		all = append(all, workload)
	}
	if a.json {
		return a.printJSON(all)
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, workload := range all {
		fmt.Fprintf(table, "%s\t%s\n", workload.Name, workload.About)
	}
	fmt.Fprintln(table, "\nSee a workload's phases:  autotune workloads NAME\nTune for it:              autotune --workload NAME")
	return table.Flush()
}
