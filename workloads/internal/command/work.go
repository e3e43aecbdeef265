package command

import (
	"fmt"

	"autotune/internal/study"
)

// checkWork voids a run that looks fast only because it did less than the first, unless --validate has vouched for it.
// unfinished names an MPI program of the run that never reached MPI_Finalize.
func (e *Engine) checkWork(work study.Work, unfinished string, out *output) error {
	if e.firstWork == nil {
		e.firstWork, e.leavesEarly = &work, unfinished != ""
	}
	sign := lessWork(*e.firstWork, work, e.command.MetricCombine)
	if unfinished != "" && !e.leavesEarly {
		sign = unfinished + " ended without reaching MPI_Finalize, though the command's status was 0, so it seems to have crashed. " +
			"If that is its normal end, let --validate decide"
	}
	if sign == "" || e.command.Validate != "" {
		return nil
	}
	return out.fault(study.Void, sign)
}

// lessWork says how a run shows that it did far less than the first, or returns "". Such a run looks fast:
// the case has resumed from a checkpoint, or a pipe has hidden the status of a crash.
func lessWork(first, run study.Work, combine study.Combine) string {
	metricShare := 0.5
	if combine == study.Sum { // each missing step would count as a gain
		metricShare = 0.95
	}
	for _, sign := range []struct {
		what       string
		first, run float64
		// A run has done less if it is below share of the first. Below least, chance alone could do that.
		share, least float64
	}{
		{"progress in MPI calls", float64(first.Progress), float64(run.Progress), 0.5, 20},
		{"matches of --metric", float64(first.MetricLines), float64(run.MetricLines), metricShare, 3},
		{"lines of output", float64(first.Lines), float64(run.Lines), 0.5, 10},
		{"bytes of output", float64(first.Bytes), float64(run.Bytes), 0.25, 1000},
	} {
		if sign.first >= sign.least && sign.run < sign.share*sign.first {
			return fmt.Sprintf("the run seems to have done less work: its %s fell from %.0f in the first run to %.0f. "+
				"If the case goes on from earlier results, reset it with --before; if the run may have crashed, or is rightly shorter, let --validate decide",
				sign.what, sign.first, sign.run)
		}
	}
	return ""
}
