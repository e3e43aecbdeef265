package profile

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"mvdan.cc/sh/v3/syntax"

	"autotune/internal/hostlist"
)

func seconds(s float64) string {
	if s >= 1 {
		return fmt.Sprintf("%.2f s", s)
	}
	return withPrefix(s, "s")
}

func withPrefix(x float64, unit string) string {
	scaled, prefix := humanize.ComputeSI(x)
	return fmt.Sprintf("%.*f %s%s", max(0, 3-len(fmt.Sprint(int(scaled)))), scaled, prefix, unit)
}

// WriteText writes the answer for a person.
func (a *Answer) WriteText(w io.Writer) error {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	share := func(label string, part float64) {
		fmt.Fprintf(t, "  %s\t%s\t%.0f%%\n", label, seconds(part), 100*part/a.Elapsed)
	}
	fmt.Fprintf(t, "%s\n\n%d ranks on %s ran for %s:\n", a.verdict(), a.Ranks, hostlist.Fold(a.Hosts), seconds(a.Elapsed))
	share("in MPI", a.InMPI)
	share("  communicating", a.Communication)
	share("  waiting for slower ranks", a.Waiting)
	fmt.Fprintf(t, "If communicating took no time, the run would be %.2fx as fast. No fabric can gain more.\n\n", a.MostSpeedup)

	fmt.Fprintf(t, "Its messages carried %s:\n", withPrefix(a.Bytes, "B"))
	fmt.Fprintf(t, "  over the whole run\t%s\n  while communicating\t%s\n", withPrefix(a.OverallRate, "B/s"), withPrefix(a.Rate, "B/s"))
	if p := a.StandIn; p != nil {
		fmt.Fprintf(t, "  the same pattern alone\t%s, which takes %s (%s to %s)\n", withPrefix(p.Rate, "B/s"), seconds(p.Seconds), seconds(p.Low), seconds(p.High))
		fmt.Fprintf(t, "For the pattern: %s.\n", p.Proof)
	}
	if len(a.Fabrics) > 0 {
		fmt.Fprint(t, "\n  Fabric\tRails\tBandwidth\tHalf of it at\n")
		for _, f := range a.Fabrics {
			fmt.Fprintf(t, "  %s\t%d\t%s\t%s a message\n", f.Name, f.Rails, withPrefix(f.Bandwidth, "B/s"), humanize.IBytes(uint64(f.HalfSize)))
		}
	}
	for _, note := range a.Notes {
		fmt.Fprintf(t, "\nNote: %s\n", note)
	}

	fmt.Fprintf(t, "\nWrote %s. The program made %d of its steps", a.File, a.Steps)
	if a.StandIn != nil {
		fmt.Fprintf(t, ", of %s each", seconds(a.StandIn.Step))
	}
	file := a.File
	if !strings.ContainsAny(file, "./") { // a built-in name would win
		file = "./" + file
	}
	fmt.Fprintf(t, ". To tune it:\n  autotune --workload %s --hosts %s --ppn %d\n", quote(file), quote(hostlist.Fold(a.Hosts)), a.PPN)
	return t.Flush()
}

func quote(word string) string {
	quoted, _ := syntax.Quote(word, syntax.LangBash) // fails only on NUL, which no path or host name has
	return quoted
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
