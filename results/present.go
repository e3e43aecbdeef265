package results

import (
	"io"

	"autotune/internal/study"
	"autotune/results/internal/digest"
	"autotune/results/internal/doc"
	"autotune/results/internal/envfile"
)

// WriteSummary writes the closing summary of a study that is kept in dir.
// It fits a terminal's width, and uses colour there unless NO_COLOR is set.
func WriteSummary(w io.Writer, s *study.Study, dir string) error {
	return doc.ScreenOf(w).Write(w, digest.Digest{Study: s, Dir: dir}.Summary()...)
}

// WriteJSON writes the summary as one JSON object.
func WriteJSON(w io.Writer, s *study.Study, dir string) error {
	return digest.WriteJSON(w, digest.Digest{Study: s, Dir: dir}.Record())
}

// EnvFormats lists the formats of WriteEnv.
func EnvFormats() []string { return envfile.Formats() }

// WriteEnv writes a study's job settings. The file sets nothing unless the verdict is improved.
func WriteEnv(w io.Writer, s *study.Study, dir, format string) error {
	return envfile.Write(w, digest.Digest{Study: s, Dir: dir}, format)
}
