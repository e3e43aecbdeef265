package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"autotune/internal/hostlist"
	"autotune/internal/usage"
	"autotune/knobs"
	"autotune/results"
)

// verifyReport is what `verify --json` prints.
type verifyReport struct {
	Format   int             `json:"format"`
	Study    string          `json:"study"`
	Drift    bool            `json:"drift"`
	Settings []knobs.Reading `json:"settings"`
	Notes    []string        `json:"notes,omitempty"`
}

func newVerifyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "verify [STUDY]",
		Short: "Compare the nodes with a study's node settings",
		Long: `Show the expected and the found value of each of a study's node settings, by node.
It needs no root and changes nothing. The exit status is 3 if any value differs.`,
		Example: `  autotune verify storage-20270104-091500 --hosts 'n[01-64]'`,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			report, err := a.verify(command.Context(), args)
			if err == nil {
				err = a.printVerify(report)
			}
			if err == nil && report.Drift {
				return errStatus3
			}
			return err
		},
	}
}

func (a *app) verify(ctx context.Context, args []string) (report verifyReport, err error) {
	s, nodes, err := a.studyAndNodes(args)
	if err != nil {
		return report, err
	}
	report = verifyReport{Format: 1, Study: s.Name, Settings: []knobs.Reading{}}
	if !hasNodeSettings(s) {
		report.Notes = []string{noNodeSettings(s)}
		return report, nil
	}
	if nodes.Runner == "lab" {
		return report, usage.Errorf("the lab of study %s is gone; name the nodes to compare with --hosts", s.Name)
	}
	nodes.Sudo = a.reach.Sudo
	cluster, err := a.connect(ctx, nodes)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	inv, err := knobs.Survey(ctx, cluster, nil)
	if err != nil {
		return report, err
	}
	report.Settings, err = knobs.Verify(ctx, cluster, inv, s)
	report.Drift = slices.ContainsFunc(report.Settings, func(r knobs.Reading) bool { return r.Found != r.Expected })
	report.Notes = append(cluster.Notes(), results.Outdated(ctx, s, inv)...)
	return report, err
}

func (a *app) printVerify(report verifyReport) error {
	if a.json {
		return a.printJSON(report)
	}
	var rows []knobs.Reading
	hosts := map[knobs.Reading][]string{}
	for _, reading := range report.Settings {
		row := knobs.Reading{Setting: reading.Setting, Expected: reading.Expected, Found: reading.Found}
		if hosts[row] == nil {
			rows = append(rows, row)
		}
		hosts[row] = append(hosts[row], reading.Host)
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	if len(rows) > 0 {
		fmt.Fprintln(table, "NODES\tSETTING\tEXPECTED\tFOUND\tSTATE")
	}
	for _, row := range rows {
		state := "ok"
		if row.Found != row.Expected {
			state = "DRIFT"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", hostlist.Fold(hosts[row]), row.Setting, row.Expected, row.Found, state)
	}
	if report.Drift {
		report.Notes = append(report.Notes, "To set the expected values, run `autotune apply "+report.Study+"` on these nodes.")
	}
	for _, note := range report.Notes {
		fmt.Fprintln(table, note)
	}
	return table.Flush()
}

func (a *app) printJSON(result any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}
