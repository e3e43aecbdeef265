// Package health prints the result of `autotune check` for people, for a node health check, and for Prometheus.
package health

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"autotune/internal/inventory"
	"autotune/internal/reference"
	"autotune/internal/show"
	"autotune/internal/usage"
)

// Report is what a check found. It is also the JSON.
type Report struct {
	Format int `json:"format"`
	*inventory.Inventory
	Findings []inventory.Finding `json:"findings"`
	Notes    []string            `json:"notes"`
	Links    []reference.Link    `json:"links,omitempty"`
	// Changes is nil unless the check was against a Reference.
	Changes   []reference.Change   `json:"changes,omitzero"`
	Reference *reference.Reference `json:"-"`
}

// Formats lists the names that Writer takes.
var Formats = []string{"text", "line", "prometheus", "json"}

// Writer returns the function that prints a report in a format.
func Writer(format string) (func(Report, io.Writer) error, error) {
	i := slices.Index(Formats, strings.ToLower(format))
	if i < 0 {
		return nil, usage.Errorf("unknown --format %q; %s", format, usage.Suggest(format, Formats))
	}
	return []func(Report, io.Writer) error{Report.writeText, Report.writeLine, Report.writeMetrics, Report.writeJSON}[i], nil
}

// Count returns the number of findings of a severity.
func (r Report) Count(severity inventory.Severity) (n int) {
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

func (r Report) writeJSON(w io.Writer) error {
	r.Format, r.Notes = show.JSONFormat, append([]string{}, r.Notes...)
	return show.JSON(w, r)
}

func (r Report) writeText(w io.Writer) error {
	err := r.WriteTable(w)
	for _, note := range r.Notes {
		fmt.Fprintf(w, "\n%s\n", note)
	}
	inventory.WriteFindings(w, r.Findings)
	if len(r.Findings) == 0 {
		fmt.Fprintln(w, "\nNothing wrong was found.")
	}
	switch {
	case r.Reference == nil:
	case len(r.Changes) == 0:
		fmt.Fprintf(w, "\nThe kernel, firmware, MPI and link settings are as on %s.\n", r.Reference.Date())
	default:
		fmt.Fprintf(w, "\nChanged since %s:\n", r.Reference.Date())
		for _, change := range r.Changes {
			fmt.Fprintln(w, " ", show.Line(change.String()))
		}
	}
	return err
}

// writeLine gives the first error, which can serve as the reason for draining a node.
func (r Report) writeLine(w io.Writer) error {
	line := "ok"
	if errors := r.Count(inventory.Error); errors > 0 {
		if line = r.Findings[0].String(); errors > 1 {
			line += fmt.Sprintf(", and %d more", errors-1)
		}
	}
	_, err := fmt.Fprintln(w, show.Line(line))
	return err
}
