package results

import (
	"io"

	"autotune/internal/reference"
	"autotune/internal/study"
	"autotune/results/internal/digest"
	"autotune/results/internal/report"
)

// Slower reports whether WriteComparison flags anything as clearly slower in b than in a.
func Slower(a, b *study.Study) bool {
	return len(digest.Comparison{A: digest.Digest{Study: a}, B: digest.Digest{Study: b}}.Slowdowns()) > 0
}

// WriteHistory writes a report on references, which are in the order of time, as text, html or json.
func WriteHistory(w io.Writer, references []*reference.Reference, format string) error {
	return report.WriteHistory(w, references, format)
}
