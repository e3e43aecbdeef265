package verbs

import (
	"context"
	"errors"
	"strings"
	"time"

	"autotune/internal/inventory"
	"autotune/internal/study"
	"autotune/runners"
)

// newFlow holds the handshake on the server's address on the rail, or where it has none, on its name.
func newFlow(client, server side) flow {
	f := flow{client: client, server: server, address: server.end.Host[strings.LastIndex(server.end.Host, "@")+1:]}
	if server.end.Address.Is4() {
		f.address = server.end.Address.String()
	}
	return f
}

// Pair measures the link between two ports: half a round trip, and the rate each way while both send.
// The error is a *study.Fault if the link carries nothing. Pairs of distinct nodes may run at once.
func Pair(ctx context.Context, a, b *runners.Node, endA, endB inventory.End, deadline time.Duration) (latencySeconds, bytesPerSecond float64, err error) {
	const window, bulk = 50 * time.Millisecond, 64 << 10
	limited, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	flows := []flow{newFlow(side{a, endA}, side{b, endB})}
	var results []timing
	for _, p := range []probe{{latency, smallest}, {twoWay, bulk}} {
		result, err := measure(limited, flows, test{probe: p, settings: plain}, p.guess(0), window)
		fault := new(study.Fault)
		switch {
		case errors.As(err, &fault):
			return 0, 0, fault
		case err != nil && ctx.Err() == nil && limited.Err() != nil:
			return 0, 0, study.Faultf(study.Hung, "perftest %s: %s", flows[0], silence)
		case err != nil:
			return 0, 0, err
		}
		results = append(results, result)
	}
	return results[0].seconds, bulk / results[1].seconds, nil
}
