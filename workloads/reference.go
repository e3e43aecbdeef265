package workloads

import (
	"autotune/internal/space"
	"autotune/knobs"
	"autotune/workloads/internal/mpi"
	"autotune/workloads/internal/verbs"
)

// KnobReference lists the job knobs that the mpi and the verbs engine offer on some hardware.
func KnobReference() (ofMPI, ofVerbs space.Space) {
	return append(knobs.JobReference(), mpi.Reference()), verbs.Reference()
}
