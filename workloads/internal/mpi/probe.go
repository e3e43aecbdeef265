package mpi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/knobs"
	"autotune/workloads/internal/step"
)

const probeDeadline = 30 * time.Second

// probe tries each transport on two nodes, and withdraws those that fail. It is an error if nothing runs.
func (l *library) probe(ctx context.Context) error {
	place := l.place
	if len(place.Hosts) > 1 {
		place = l.placeOn(2, 1)
	}
	// A launch mostly waits, and a probe times nothing, so they run side by side.
	probes := l.knobs.Probes()
	faults := make([]*study.Fault, len(probes))
	var group errgroup.Group
	for i, config := range probes {
		group.Go(func() (err error) {
			faults[i], err = l.try(ctx, place, config)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	works := slices.Contains(faults, nil)
	for i, fault := range faults {
		// Launchers that start together can trip over each other's files, or run out of an adapter's contexts.
		// A hang costs too long to repeat, unless it may be that the nodes are just too slow for all at once.
		if fault != nil && (fault.Status == study.Failed || !works) {
			var err error
			if fault, err = l.try(ctx, place, probes[i]); err != nil {
				return err
			}
		}
		if works = works || fault == nil; fault != nil {
			l.knobs.Withdraw(probes[i], strings.Join(strings.Fields(fault.Cause), " "))
		}
	}
	if works {
		return nil
	}
	fault, err := l.try(ctx, place, nil)
	if fault != nil {
		return fmt.Errorf("%s cannot run a job on these nodes; check that `%s` works, or give --mpirun: %s",
			l.MPI, strings.Join(l.Command(place, "hostname"), " "), fault.Cause)
	}
	return err
}

func (l *library) try(ctx context.Context, place knobs.MPIPlacement, config space.Config) (*study.Fault, error) {
	found, err := l.measure(ctx, task{
		knobs: l.knobs, place: place, config: config, plan: plan{items: []item{{pattern: step.Exchange, size: 8}}},
		allowance: allowance{window: time.Millisecond}, deadline: probeDeadline,
	})
	if err == nil {
		_, err = found.trial.Proof()
	}
	if fault, ok := errors.AsType[*study.Fault](err); ok {
		return fault, nil
	}
	return nil, err
}
