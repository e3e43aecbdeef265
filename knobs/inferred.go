package knobs

import (
	"autotune/internal/inventory"
	"autotune/internal/study"
	"autotune/knobs/internal/tunable/mpi"
)

// InferredVariables points MPI libraries and NCCL at rails that another engine measured.
// Each variable is marked as inferred, since its reader never ran.
func InferredVariables(rails []inventory.Network) []study.Variable { return mpi.Inferred(rails) }

// ForwardInferred adds what takes a job's variables to remote ranks, where no MPI library ran in the study.
func ForwardInferred(variables []study.Variable) []study.Variable {
	return mpi.ForwardInferred(variables)
}
