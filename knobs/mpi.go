package knobs

import (
	"context"

	"autotune/internal/show"
	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/knobs/internal/tunable/mpi"
)

type (
	// MPIRequest says where to look for an MPI library.
	MPIRequest = mpi.Request
	// MPI is an installed library: its identity, compiler, launch command and knobs.
	MPI = mpi.Library
	// MPIPlacement says where a job's ranks go.
	MPIPlacement = mpi.Placement
	// MPIUse says what a job does. Its zero value stands for a program about which nothing is known.
	MPIUse = mpi.Use
	// MPICollective is "allreduce", "broadcast", "gather" or "alltoall".
	MPICollective = mpi.Collective
	// MPIKnobs is what one library can tune on one set of nodes.
	MPIKnobs = mpi.Knobs
	// MPITrial is the environment of one run, and the judge of what the library says during it.
	MPITrial = mpi.Trial
)

// ErrNoMPI is wrapped by the error of DetectMPI where no library is in use and the user named none.
var ErrNoMPI = mpi.ErrNone

// DetectMPI identifies the library that a launcher, srun or a wrapper script would really run.
func DetectMPI(ctx context.Context, request MPIRequest) (*MPI, error) {
	return mpi.Detect(ctx, request)
}

// JobReference lists the job knobs of every MPI library, with each value that they have on some hardware.
func JobReference() space.Space { return mpi.Reference() }

// JobSpellings lists the variables behind those knobs, for each library.
func JobSpellings() []mpi.Spelling { return mpi.Spellings() }

// IsMPIReport recognises a line that a library prints only because a trial asks it to report.
func IsMPIReport(line string) bool { return mpi.IsReport(line) }

// MPITitle spells a library and its version as its makers do. It is empty where there is none.
func MPITitle(library study.Library) string { return mpi.Title(library) }

// MPIVariablePrefixes returns the beginnings of the variables that tune an MPI library or a layer below one.
func MPIVariablePrefixes() []string { return mpi.Prefixes() }

// LibraryNow looks for the MPI library as a study did, by running its launcher.
// It sees nothing where a module is not loaded, or the application bundles its own.
func LibraryNow(ctx context.Context, s *study.Study) (unseen study.Library) {
	if s.Site.MPI.Name == "" || s.Request.Library != "" {
		return unseen
	}
	request := MPIRequest{Command: s.Request.Command.Argv, Compiler: s.Request.Compiler}
	switch launchers := s.Request.Launchers; {
	case len(launchers) == 1:
		request.Launcher = launchers[0]
	case len(launchers) > 1:
		request.Launcher = show.Command(s.Site.MPI.Launcher...)
	}
	library, err := DetectMPI(ctx, request)
	if err != nil {
		return unseen
	}
	return library.Identity()
}
