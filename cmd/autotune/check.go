package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"autotune/cmd/autotune/internal/target"
	"autotune/internal/inventory"
	"autotune/internal/show"
	"autotune/internal/usage"
	"autotune/knobs"
	"autotune/workloads"
)

// checkReport is what `check --json` prints.
type checkReport struct {
	Format int `json:"format"`
	*inventory.Inventory
	Findings []inventory.Finding `json:"findings"`
	Notes    []string            `json:"notes"`
}

func newCheckCommand(a *app) *cobra.Command {
	var tree string
	var links bool
	command := &cobra.Command{
		Use:   "check",
		Short: "Show what the nodes have, and what is wrong with it",
		Long: `Show the nodes' adapters, interfaces and fabrics, and what is wrong with them.
It needs no root and changes nothing, and only --links sends traffic.
The exit status is 3 if a finding is an error.`,
		Example: `  autotune check --hosts 'n[01-16]'
  autotune check --hosts 'n[01-16]' --links
  autotune check --sysfs bundle/sys`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var report checkReport
			var err error
			switch {
			case !command.Flags().Changed("sysfs"):
				report, err = a.checkNodes(command.Context(), links)
			case links || a.where.NameHosts() || len(a.where.Reach.Devices) > 0:
				err = usage.Errorf("--sysfs reads a copied tree, not live nodes; use it without --hosts, --hostfile, --devices and --links")
			default:
				if report.Inventory, err = knobs.SurveyTree(tree); err == nil {
					report.Findings = knobs.Check(report.Inventory)
				}
			}
			if err != nil {
				return err
			}
			return a.printCheck(report)
		},
	}
	command.Flags().StringVar(&tree, "sysfs", "", "read a copy of /sys in `DIR`, which holds class/, in place of live nodes")
	command.Flags().BoolVar(&links, "links", false, "measure every link between the nodes, and name the bad ones")
	return command
}

func (a *app) checkNodes(ctx context.Context, links bool) (report checkReport, err error) {
	nodes, _, err := a.where.Nodes()
	if err != nil {
		return report, err
	}
	cluster, err := target.Connect(ctx, nodes)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	if report.Inventory, err = knobs.Survey(ctx, cluster, nodes.Devices); err != nil {
		return report, err
	}
	report.Findings, report.Notes = knobs.Check(report.Inventory), cluster.Notes()
	if links {
		a.term.Note("Measuring the links, for up to 30 s on each network.")
		measured, err := workloads.CheckLinks(ctx, cluster, report.Inventory)
		if err != nil {
			return report, err
		}
		report.Findings = append(report.Findings, measured...)
		inventory.SortFindings(report.Findings)
	}
	return report, nil
}

func (a *app) printCheck(report checkReport) error {
	var err error
	if a.term.JSON {
		report.Format, report.Notes = show.JSONFormat, append([]string{}, report.Notes...)
		err = show.JSON(a.term.Out, report)
	} else {
		err = report.WriteTable(a.term.Out)
		for _, note := range report.Notes {
			fmt.Fprintf(a.term.Out, "\n%s\n", note)
		}
		inventory.WriteFindings(a.term.Out, report.Findings)
		if len(report.Findings) == 0 {
			fmt.Fprintln(a.term.Out, "\nNothing wrong was found.")
		}
	}
	if err == nil && slices.ContainsFunc(report.Findings, func(f inventory.Finding) bool { return f.Severity == inventory.Error }) {
		return errStatus3
	}
	return err
}
