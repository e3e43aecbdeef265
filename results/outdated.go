package results

import (
	"context"
	"fmt"

	"autotune/internal/inventory"
	"autotune/internal/show"
	"autotune/internal/study"
	"autotune/knobs"
	"autotune/results/internal/digest"
)

// Outdated returns a warning for each way in which things are no longer as the study measured them: the MPI
// library that its launcher would run from here, and the hardware, kernel and firmware of nodes, which may be nil.
func Outdated(ctx context.Context, s *study.Study, nodes *inventory.Inventory) (warnings []string) {
	was := s.Conditions()
	now := study.Conditions{MPI: libraryNow(ctx, s)}
	if nodes != nil {
		now.Traits = study.TraitsOf(nodes.Nodes...)
	}
	for _, difference := range was.Differences(now, study.ForTrusting...) {
		if difference.Aspect == study.LibraryAspect || difference.Aspect == study.VersionAspect {
			difference.Was, difference.Now = digest.LibraryName(was.MPI), digest.LibraryName(now.MPI)
		}
		warnings = append(warnings, show.Line(fmt.Sprintf("%s; study %s may no longer hold, so tune again", difference, s.Name)))
	}
	return warnings
}

// libraryNow looks for the library as the study did. It sees nothing where a module is not loaded, or the application bundles its own.
func libraryNow(ctx context.Context, s *study.Study) (unseen study.Library) {
	if s.Site.MPI.Name == "" || s.Request.Library != "" {
		return unseen
	}
	request := knobs.MPIRequest{Command: s.Request.Command.Argv, Compiler: s.Request.Compiler}
	switch launchers := s.Request.Launchers; {
	case len(launchers) == 1:
		request.Launcher = launchers[0]
	case len(launchers) > 1:
		request.Launcher = show.Command(s.Site.MPI.Launcher...)
	}
	library, err := knobs.DetectMPI(ctx, request)
	if err != nil {
		return unseen
	}
	return library.Identity()
}
