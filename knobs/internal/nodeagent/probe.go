package nodeagent

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"autotune/knobs/internal/pathprobe"
)

const (
	// probeWait allows for a switch port, or a path record, that comes up after the carrier.
	probeWait = 8 * time.Second
	meetWait  = 3 * time.Second
)

func probe(ctx context.Context, tests Tests) ([]Failure, error) {
	ctx, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	results := make([]Failure, len(tests.Paths)+len(tests.Servers))
	var group sync.WaitGroup
	for i, path := range tests.Paths {
		group.Go(func() {
			if err := pathprobe.Echo(ctx, path); err != nil {
				results[i] = Failure{Path: i, Cause: err.Error(), TooLarge: errors.Is(err, pathprobe.ErrTooLarge)}
			}
		})
	}
	for i, server := range tests.Servers {
		group.Go(func() {
			if err := server.Reach(ctx); err != nil {
				results[len(tests.Paths)+i] = Failure{Path: -1, Cause: err.Error()}
			}
		})
	}
	group.Wait()
	return slices.DeleteFunc(results, func(f Failure) bool { return f.Cause == "" }), nil
}

func meet(ctx context.Context, addresses []netip.AddrPort) ([]pathprobe.Server, error) {
	ctx, cancel := context.WithTimeout(ctx, meetWait)
	defer cancel()
	servers := make([]pathprobe.Server, len(addresses))
	var group sync.WaitGroup
	for i, address := range addresses {
		group.Go(func() { servers[i] = pathprobe.Learn(ctx, address) })
	}
	group.Wait()
	return servers, nil
}
