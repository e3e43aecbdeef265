package inventory

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"autotune/internal/hostlist"
)

// Severity ranks a finding.
type Severity string

// The severities. An error makes `autotune check` exit with status 3.
const (
	Info    Severity = "info"
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Finding is something wrong with the nodes, or worth knowing about them.
type Finding struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	Nodes    []string `json:"nodes"`
	Device   string   `json:"device"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy"`
	// Blocks says that nothing can be measured until this is mended.
	Blocks bool `json:"blocks,omitempty"`
}

// String gives the finding on one line, without its remedy.
func (f Finding) String() string {
	place := strings.TrimSpace(hostlist.Fold(f.Nodes) + " " + f.Device)
	return fmt.Sprintf("%s: %s: %s [%s]", f.Severity, place, f.Message, f.ID)
}

// WriteFindings prints each finding with its remedy. Devices with the same finding share it.
func WriteFindings(w io.Writer, findings []Finding) {
	var merged []Finding
	places := map[string]int{}
	for _, f := range findings {
		key := fmt.Sprint(f.Severity, f.ID, f.Nodes, f.Message)
		if at, seen := places[key]; seen {
			merged[at].Device += ", " + f.Device
			continue
		}
		places[key] = len(merged)
		merged = append(merged, f)
	}
	for _, f := range merged {
		fmt.Fprintf(w, "\n%s\n  %s\n", f, f.Remedy)
	}
}

// SortFindings puts the gravest first, and otherwise keeps the order.
func SortFindings(findings []Finding) {
	order := []Severity{Error, Warning, Info}
	slices.SortStableFunc(findings, func(a, b Finding) int { return slices.Index(order, a.Severity) - slices.Index(order, b.Severity) })
}

// MemlockRemedy says how to lift the limit on locked memory. limits.conf alone does not reach a service.
const MemlockRemedy = "Set LimitMEMLOCK=infinity in the systemd unit of slurmd or sshd, and run ulimit -l unlimited before the job, since srun passes on the caller's limit."
