package catalogue

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"autotune/internal/doc"
	"autotune/internal/show"
	"autotune/knobs"
)

// Listing has a row for each entry.
func (c *Catalogue) Listing(entries []Entry) doc.Section {
	section := doc.Section{Title: fmt.Sprintf("%s, revision %d", c.Dir, c.Revision), Table: doc.NewTable(
		doc.Words("entry"), doc.Words("workload"), doc.Words("MPI"), doc.Words("partition"), doc.Figures("nodes"), doc.Figures("ppn"), doc.Words("measured"), doc.Words("speed-up"))}
	for _, e := range entries {
		library := "any"
		if e.MPI.Name != "" {
			library = knobs.MPITitle(e.MPI)
		}
		section.Table.Add(e.ID, strings.Join(e.Workloads, ", "), library, cmp.Or(e.Partition, AnyPartition),
			strconv.Itoa(e.Nodes), strconv.Itoa(e.PPN), e.Measured.Format(time.DateOnly), e.gain())
	}
	if len(entries) == 0 {
		section.Text = []string{"Nothing is published."}
	}
	return section
}

func (e Entry) gain() string {
	text := fmt.Sprintf("%.2fx", e.Speedup.Estimate)
	switch {
	case len(e.Variables) == 0:
		return "sets nothing"
	case e.Speedup.Estimate == 0:
		return "as " + e.Start.Source
	case len(e.Start.Inherited) > 0:
		text += " over " + e.Start.Source
	}
	if len(e.Harms) > 0 {
		text += ", slows some traffic"
	}
	return text
}

// Settings shows what an entry puts into the environment of other people's jobs.
func (e Entry) Settings() doc.Section {
	section := doc.Section{Title: "Published " + e.ID, Text: []string{fmt.Sprintf("For %s on %s: %s.", strings.Join(e.Workloads, ", "), size(e.Conditions), e.gain())}}
	for _, v := range e.Variables {
		line := "  " + v.Name + "=" + show.Command(v.Value)
		if v.Remove {
			line = "  unset " + v.Name
		}
		section.Text = append(section.Text, line)
	}
	return section
}

// HistoryTable has a row for each entry that a change added or removed.
func HistoryTable(changes []Change) doc.Section {
	section := doc.Section{Title: "History", Table: doc.NewTable(doc.Figures("revision"), doc.Words("time"), doc.Words("user"), doc.Words("action"), doc.Words("entry"))}
	for _, change := range changes {
		add := func(sign string, ids []string) {
			for _, id := range ids {
				section.Table.Add(strconv.Itoa(change.Revision), change.Time.Format("2006-01-02 15:04"), change.User, change.Action, sign+id)
			}
		}
		add("added ", change.Added)
		add("removed ", change.Removed)
	}
	return section
}

// Use says how jobs get their settings, and how to undo the latest change.
func (c *Catalogue) Use() doc.Section {
	return doc.Section{Title: "Next", Steps: []doc.Step{
		{Why: "In a job script, after loading MPI", Command: `eval "$(` + show.Command("autotune", "env", "--site", c.Dir) + `)"`},
		{Why: "Or as a module", Command: show.Command("module", "use", c.path(moduleFolder)) + " && module load " + moduleName},
		{Why: "To undo this change", Command: show.Command("autotune", "publish", "--site", c.Dir, "--rollback", strconv.Itoa(c.Revision-1))},
	}}
}

// Summary says what a change did.
func (c Change) Summary() doc.Section {
	if c.Empty() {
		return doc.Section{Text: []string{fmt.Sprintf("The catalogue is unchanged, at revision %d.", c.Revision)}}
	}
	section := doc.Section{Title: fmt.Sprint("Revision ", c.Revision)}
	if len(c.Added) > 0 {
		section.Text = append(section.Text, "Added: "+strings.Join(c.Added, ", "))
	}
	if len(c.Removed) > 0 {
		section.Text = append(section.Text, "Removed: "+strings.Join(c.Removed, ", "))
	}
	return section
}
