package mpi

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// mostOutput is how much of a stream is kept, from its end. A benchmark's tables come after the library's report.
const mostOutput = 1 << 20

// lastLine ends a complete run of IMB, and of the step program.
const lastLine = "All processes entering MPI_Finalize"

// output keeps the end of a stream.
type output struct {
	kept []byte
	// complete, if set, is called on meeting lastLine.
	complete func()
}

func (o *output) Write(p []byte) (int, error) {
	o.kept = append(o.kept, p...)
	if recent := o.kept[max(0, len(o.kept)-len(p)-len(lastLine)):]; o.complete != nil && bytes.Contains(recent, []byte(lastLine)) {
		o.complete()
	}
	if len(o.kept) > 2*mostOutput {
		o.kept = slices.Clone(o.kept[len(o.kept)-mostOutput:])
	}
	return len(p), nil
}

func (o *output) String() string { return string(o.kept) }

// chatter is what the trial asked the library to print, and the rules that Open MPI draws.
var chatter = regexp.MustCompile(`^[-=\s]*$|^#|mca: ?b|select|btl: ?(tcp|ofi|usnic)|mtl:ofi|UCX +(INFO|DIAG)|PSM3_IDENTIFY|^sizeof|^====|^MPIDI_|score =|fi_getinfo\(\): Succ`)

// complaint picks the lines that explain a failure: the step program's own, or else the first and last of the rest.
func (o *output) complaint() string {
	const first, last, widest = 6, 4, 300
	var lines []string
	for line := range strings.Lines(o.String()) {
		line = strings.TrimSpace(line[:min(len(line), widest)])
		if _, own, found := strings.Cut(line, "autotune-error "); found {
			return own
		}
		if !chatter.MatchString(line) || strings.Contains(line, "cannot be selected") {
			lines = append(lines, line)
		}
	}
	if len(lines) > first+last {
		lines = slices.Replace(lines, first, len(lines)-last, "...")
	}
	return strings.ToValidUTF8(strings.Join(lines, "\n"), "?")
}
