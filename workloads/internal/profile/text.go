package profile

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"autotune/internal/hostlist"
	"autotune/internal/show"
)

// WriteText writes the answer for a person.
func (a *Answer) WriteText(w io.Writer) error {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	share := func(label string, part float64) {
		fmt.Fprintf(t, "  %s\t%s\t%.0f%%\n", label, show.Seconds(part), 100*part/a.Elapsed)
	}
	fmt.Fprintf(t, "%s\n\n%d ranks on %s ran for %s:\n", a.verdict(), a.Ranks, hostlist.Fold(a.Hosts), show.Seconds(a.Elapsed))
	share("in MPI", a.InMPI)
	share("  communicating", a.Communication)
	share("  waiting for slower ranks", a.Waiting)
	fmt.Fprintf(t, "If communicating took no time, the run would be %.2fx as fast. No fabric can gain more.\n\n", a.MostSpeedup)

	fmt.Fprintf(t, "Its messages carried %s:\n", show.Bytes(a.Bytes))
	fmt.Fprintf(t, "  over the whole run\t%s\n  while communicating\t%s\n", show.Rate(a.OverallRate), show.Rate(a.Rate))
	if p := a.StandIn; p != nil {
		fmt.Fprintf(t, "  the same pattern alone\t%s, which takes %s (%s to %s)\n", show.Rate(p.Rate), show.Seconds(p.Seconds), show.Seconds(p.Low), show.Seconds(p.High))
		fmt.Fprintf(t, "For the pattern: %s.\n", p.Proof)
	}
	if len(a.Fabrics) > 0 {
		fmt.Fprint(t, "\n  Fabric\tRails\tBandwidth\tHalf of it at\n")
		for _, f := range a.Fabrics {
			fmt.Fprintf(t, "  %s\t%d\t%s\t%s a message\n", f.Name, f.Rails, show.Rate(f.Bandwidth), show.Size(f.HalfSize))
		}
	}
	for _, note := range a.Notes {
		fmt.Fprintf(t, "\nNote: %s\n", note)
	}

	fmt.Fprintf(t, "\nWrote %s. The program made %d of its steps", a.File, a.Steps)
	if a.StandIn != nil {
		fmt.Fprintf(t, ", of %s each", show.Seconds(a.StandIn.Step))
	}
	file := a.File
	if !strings.ContainsAny(file, "./") { // a built-in name would win
		file = "./" + file
	}
	fmt.Fprintf(t, ". To tune it:\n  autotune --workload %s --hosts %s --ppn %d\n", show.Command(file), show.Command(hostlist.Fold(a.Hosts)), a.PPN)
	return t.Flush()
}

func (a *Answer) verdict() string {
	share := 100 * a.Communication / a.Elapsed
	switch a.Limit {
	case byComputing:
		return fmt.Sprintf("Your code, not the fabric: communicating takes only %.0f%% of the run.", share)
	case byImbalance:
		return fmt.Sprintf("Your code, not the fabric: ranks spend %.0f%% of the run waiting for slower ones.\nBalance the work, or look for a slow or busy node.",
			100*a.Waiting/a.Elapsed)
	case byUsage:
		return fmt.Sprintf("Your code more than the fabric: its messages take %.1fx as long as they do alone.\nLook for ranks that send or receive in turn, late receives, and packed datatypes.",
			a.Communication/a.StandIn.Seconds)
	case byFabric:
		return fmt.Sprintf("The fabric: communicating takes %.0f%% of the run, and the same messages alone take %.2fx that time.\nTuning may help, and so may fewer, larger messages.",
			share, a.StandIn.Seconds/a.Communication)
	}
	return fmt.Sprintf("Communicating takes %.0f%% of the run. Whether the fabric could do better was not measured.", share)
}
