package profile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"autotune/internal/hostlist"
	"autotune/internal/study"
	"autotune/runners"
)

// Run is one MPI run, of which every rank has left a record.
type Run struct {
	// Hosts are named as they name themselves, in the order of their first ranks.
	Hosts []string
	Ranks int
	// Elapsed is the longest of the ranks' times, and InMPI their mean.
	Elapsed, InMPI time.Duration
	// Communication is the time in MPI of whichever rank had least of it, summed over the stretches between
	// the collectives that hold all ranks. That rank computed longest, so no fabric could save more than this.
	Communication time.Duration
	Notes         []string

	records []record // by rank
}

// PPN is the ranks per node, rounded up.
func (r *Run) PPN() int { return (r.Ranks + len(r.Hosts) - 1) / len(r.Hosts) }

// Nodes returns the agents on the run's hosts, or nil if a host has none.
func (r *Run) Nodes() (nodes []*runners.Node) {
	for _, own := range r.records {
		if own.node == nil {
			return nil
		}
		if !slices.Contains(nodes, own.node) {
			nodes = append(nodes, own.node)
		}
	}
	return nodes
}

// tuning matches the variables that steer messages, and none that a launcher sets for its own purposes.
var tuning = regexp.MustCompile(`^(OMPI_MCA_(pml|btl|mtl|coll)|UCX_|FI_|PSM|I_MPI_(FABRICS|OFI_|ADJUST_|EAGER|WAIT_MODE|DAPL_|OFA_)|` +
	`MPIR_CVAR_(CH4_|\w+_ALGORITHM|ASYNC_)|MV[2P]_(IBA_|NUM_(HCAS|PORTS)|RAIL_|USE_))`)

// OwnSettings returns the MPI settings that the command gave its ranks, beyond those of the environment.
func (r *Run) OwnSettings() (variables []study.Variable) {
	for _, word := range slices.Sorted(slices.Values(r.records[0].Environment)) {
		if name, value, _ := strings.Cut(word, "="); tuning.MatchString(name) && os.Getenv(name) != value {
			variables = append(variables, study.Variable{Name: name, Value: value})
		}
	}
	return variables
}

var errNoRecords = errors.New("no rank left a record; a rank leaves one at MPI_Finalize if it is linked dynamically to the MPI library " +
	"of --mpicc, runs on a node of --hosts or of the allocation, and gets LD_PRELOAD from its launcher")

// longestRun picks, from the records of all the MPI runs of a command, the run that took longest.
func longestRun(records []record) (*Run, error) {
	if len(records) == 0 {
		return nil, errNoRecords
	}
	runs := map[runID][]record{}
	for _, r := range records {
		runs[r.runID()] = append(runs[r.runID()], r)
	}
	longest := slices.MaxFunc(records, func(a, b record) int { return cmp.Compare(a.Elapsed, b.Elapsed) })
	run := &Run{Ranks: longest.Ranks, Elapsed: longest.Elapsed, records: runs[longest.runID()]}
	slices.SortFunc(run.records, func(a, b record) int { return a.Rank - b.Rank })

	var epochs []time.Duration
	var partial, unmodelled float64
	seen, ranksOn := map[int]bool{}, map[string]int{}
	for _, r := range run.records {
		if ranksOn[r.Host]++; ranksOn[r.Host] == 1 {
			run.Hosts = append(run.Hosts, r.Host)
		}
		seen[r.Rank] = true
		run.InMPI += r.InMPI / time.Duration(run.Ranks)
		epochs = least(epochs, r.Epochs)
		partial, unmodelled = max(partial, r.Partial), max(unmodelled, r.Unmodelled)
	}
	run.Communication = min(total(epochs), run.InMPI)
	switch {
	case len(seen) < len(run.records):
		return nil, fmt.Errorf("the command ran MPI programs of %d ranks on differing nodes; profile one of them alone", run.Ranks)
	case len(seen) < run.Ranks:
		return nil, fmt.Errorf("only %d of %d ranks left a record, on %s; name all the program's nodes with --hosts, and check that the launcher passes LD_PRELOAD on",
			len(seen), run.Ranks, hostlist.Fold(run.Hosts))
	case run.Ranks == 1:
		return nil, errors.New("the program ran as a single rank, so it sent no message; start it with its launcher on two or more")
	}

	note := func(applies bool, format string, args ...any) {
		if applies {
			run.Notes = append(run.Notes, fmt.Sprintf(format, args...))
		}
	}
	note(len(runs) > 1, "The command made %d MPI runs. This profile is of the longest.", len(runs))
	note(len(run.Hosts) == 1, "All ranks ran on one node, so no message crossed a fabric.")
	note(slices.Min(slices.Collect(maps.Values(ranksOn))) < run.PPN(), "The nodes ran different numbers of ranks. The stand-in runs %d on each.", run.PPN())
	note(partial > 0, "Up to %.0f collectives of a rank were over only some of the ranks. The stand-in runs them over all.", partial)
	note(unmodelled > 0, "Up to %.0f calls of a rank, such as one-sided or neighbourhood ones, are timed but are not in the stand-in.", unmodelled)
	var own []string
	for _, v := range run.OwnSettings() {
		own = append(own, v.Name+"="+v.Value)
	}
	note(own != nil, "The ranks ran with %s, which your environment does not set. Export that before tuning the stand-in, to start from the same settings.", strings.Join(own, " "))
	return run, nil
}
