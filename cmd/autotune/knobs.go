package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"autotune/internal/hostlist"
	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/tuner"
)

func newKnobsCommand(a *app) *cobra.Command {
	request := study.Request{Trials: defaultTrials}
	command := &cobra.Command{
		Use:   "knobs [-- COMMAND...]",
		Short: "List what can be tuned here, and why not the rest",
		Long:  "List the knobs of both scopes for a workload (by default cfd) or a command, with their current values.",
		RunE: func(command *cobra.Command, args []string) error {
			if err := a.completeRequest(command, args, &request); err != nil {
				return err
			}
			if len(request.Workloads) == 0 && len(args) == 0 {
				request.Workloads = []string{"cfd"}
			}
			request.Scope = cmp.Or(request.Scope, "all")
			return a.preview(command.Context(), request, false)
		},
	}
	addSpaceFlags(command.Flags(), &request)
	return command
}

// preview prints a study's knobs and, for a dry run, the rest of its plan.
func (a *app) preview(ctx context.Context, request study.Request, dryRun bool) error {
	options, _ := a.tunerOptions()
	plan, err := tuner.Preview(ctx, request, options)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(plan)
	}
	var text strings.Builder
	place := hostlist.Fold(plan.Hosts)
	if plan.Lab {
		place += " (the lab, not a real cluster)"
	}
	fmt.Fprintf(&text, "Knobs on %s, with the %s engine. The current value is in brackets.\n\n", place, plan.Engine)
	writeKnobs(&text, plan)
	if dryRun {
		fmt.Fprintf(&text, "\n%s\n", cmp.Or(strings.TrimSpace(plan.NodeChanges), "No node would be changed."))
		for _, question := range plan.Questions {
			fmt.Fprintf(&text, "It would ask: %s\n", question)
		}
		fmt.Fprintf(&text, "A study would make up to %d runs. This was a dry run: nothing was changed or stored.\n", plan.Trials)
	}
	_, err = io.WriteString(a.stdout, printable(text.String()))
	return err
}

func writeKnobs(w io.Writer, plan tuner.Plan) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, k := range plan.Knobs {
		fmt.Fprintf(table, "%s\t%s\t%s\n", k.Name, k.Scope, spellValues(k))
		if k.About != "" {
			fmt.Fprintf(table, "\t\t%s\n", k.About)
		}
		for _, c := range k.When {
			fmt.Fprintf(table, "\t\tonly when %s is %s\n", c.Knob, joinValues(c.Values, " or "))
		}
	}
	if len(plan.Knobs) == 0 {
		fmt.Fprintln(table, "None.")
	}
	table.Flush()
	writeLeftOut(w, plan.LeftOut)
}

// writeLeftOut gives each reason once, since one reason often rules out every node knob.
func writeLeftOut(w io.Writer, leftOut []space.LeftOut) {
	var reasons []string
	knobs := map[string][]string{}
	for _, out := range leftOut {
		if knobs[out.Reason] == nil {
			reasons = append(reasons, out.Reason)
		}
		knobs[out.Reason] = append(knobs[out.Reason], string(out.Knob))
	}
	if len(reasons) > 0 {
		fmt.Fprintln(w, "\nLeft out:")
	}
	for _, reason := range reasons {
		fmt.Fprintf(w, "%s\n    %s\n", strings.Join(knobs[reason], ", "), reason)
	}
}

func spellValues(k space.Knob) string {
	if k.Held {
		return string(k.Default) + ", held by --set"
	}
	values := make([]space.Value, len(k.Values))
	for i, value := range k.Values {
		if values[i] = value; value == k.Default {
			values[i] = "[" + value + "]"
		}
	}
	return joinValues(values, ", ")
}

func joinValues(values []space.Value, separator string) string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = string(value)
	}
	return strings.Join(words, separator)
}
