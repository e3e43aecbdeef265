// Package profile records a program's MPI traffic through a preloaded library, and makes a workload that stands in for it.
package profile

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"autotune/runners"
	"autotune/workloads/internal/step"
)

// record is what the shim writes for one rank of one MPI run. See shim/tally.c.
type record struct {
	Host  string `json:"host"`
	Rank  int    `json:"rank"`
	Ranks int    `json:"ranks"`
	// Elapsed runs from the end of MPI_Init to the start of MPI_Finalize.
	Elapsed time.Duration `json:"elapsed"`
	InMPI   time.Duration `json:"in_mpi"`
	// Partial counts the collectives over only some ranks, and Unmodelled the calls that no pattern stands for.
	Partial     float64      `json:"partial"`
	Unmodelled  float64      `json:"unmodelled"`
	Flows       []flow       `json:"flows"`
	Collectives []collective `json:"collectives"`
	// Environment has rank 0's NAME=VALUE words for the MPI libraries.
	Environment []string `json:"environment,omitempty"`
	// Epochs has the time in MPI between the collectives that hold all ranks. A node sends only the least of its ranks'.
	Epochs []time.Duration `json:"epochs,omitempty"`
	// Run counts this rank's earlier runs of the same size, for a command that starts several.
	Run int `json:"run"`

	// node is the agent that handed the record over, if one did.
	node *runners.Node
}

// tally counts the operations whose size is above 2^(Bucket-1), and at most 2^Bucket.
type tally struct {
	Bucket int     `json:"bucket"`
	Count  float64 `json:"count"`
	Bytes  float64 `json:"bytes"`
}

type flow struct {
	tally
	// To is a rank, or negative if unknown.
	To int `json:"to"`
	// Replies counts the blocking sends that answered a blocking receive from To.
	Replies float64 `json:"replies"`
	// Alone counts the messages that were the only one sent between two waits.
	Alone float64 `json:"alone"`
}

type collective struct {
	tally
	Pattern step.Pattern `json:"pattern"`
}

type runID struct{ ranks, run int }

func (r record) runID() runID { return runID{r.Ranks, r.Run} }

// ownRecords takes the shim's path.
const ownRecords runners.Method[string, []record] = "profile.records"

// Register lets an agent hand over the records of its node's ranks.
func Register(agent *runners.Agent) {
	ownRecords.Handle(agent, func(_ context.Context, shim string) ([]record, error) {
		own, err := os.Hostname()
		if err != nil {
			return nil, err
		}
		return readRecords(shim, func(host string) bool { return host == own })
	})
}

// collect also reads this machine's folder, for ranks that ran here or on other hosts that share it.
func collect(ctx context.Context, cluster *runners.Cluster, shim string) ([]record, error) {
	byNode, err := ownRecords.Each(ctx, cluster, func(int) string { return shim })
	if err != nil {
		return nil, err
	}
	var records []record
	reported := map[string]bool{}
	for i, node := range cluster.Nodes() {
		own := byNode[i]
		if len(own) == 0 || reported[own[0].Host] {
			continue
		}
		reported[own[0].Host] = true
		for _, r := range own {
			r.node = node
			records = append(records, r)
		}
	}
	rest, err := readRecords(shim, func(host string) bool { return !reported[host] })
	return append(records, rest...), err
}

// readRecords reads the files SHIM@HOST@RANK-TIME.
func readRecords(shim string, wanted func(host string) bool) ([]record, error) {
	entries, err := os.ReadDir(filepath.Dir(shim))
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	var records []record
	type slot struct {
		host        string
		rank, ranks int
	}
	runs, first := map[slot]int{}, map[runID]int{}
	// Names sort by host, then rank, then time.
	for _, entry := range entries {
		parts := strings.Split(entry.Name(), "@")
		if len(parts) != 3 || parts[0] != filepath.Base(shim) || !wanted(parts[1]) {
			continue
		}
		text, err := os.ReadFile(filepath.Join(filepath.Dir(shim), entry.Name()))
		if err != nil {
			return nil, err
		}
		r, err := parseRecord(text)
		if err != nil {
			return nil, fmt.Errorf("the record %s is damaged: %w", entry.Name(), err)
		}
		at := slot{r.Host, r.Rank, r.Ranks}
		r.Run = runs[at]
		runs[at]++
		if i, found := first[r.runID()]; found {
			records[i].Epochs, r.Epochs = least(records[i].Epochs, r.Epochs), nil
		} else {
			first[r.runID()] = len(records)
		}
		records = append(records, r)
	}
	return records, nil
}

func parseRecord(text []byte) (r record, err error) {
	if err := json.Unmarshal(text, &r); err != nil {
		return r, err
	}
	if r.Rank < 0 || r.Rank >= r.Ranks || r.Elapsed <= 0 || len(r.Epochs) == 0 {
		return r, fmt.Errorf("rank %d of %d ran for %v", r.Rank, r.Ranks, r.Elapsed)
	}
	return r, nil
}

// least keeps, for each epoch, the time of the rank that waited least. Epochs that do not line up become one.
func least(a, b []time.Duration) []time.Duration {
	switch {
	case a == nil:
		return slices.Clone(b)
	case b == nil:
		return a
	case len(a) != len(b):
		return []time.Duration{min(total(a), total(b))}
	}
	for i := range a {
		a[i] = min(a[i], b[i])
	}
	return a
}

func total(times []time.Duration) (sum time.Duration) {
	for _, t := range times {
		sum += t
	}
	return sum
}
