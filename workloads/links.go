package workloads

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"autotune/internal/inventory"
	"autotune/runners"
	"autotune/workloads/internal/links"
	"autotune/workloads/internal/step"
	"autotune/workloads/internal/tcp"
	"autotune/workloads/internal/verbs"
)

// thoroughness says how hard a link test looks at each network.
type thoroughness struct {
	rounds         int
	budget, window time.Duration
}

// Rank is the quick link test that comes before tuning. It fills in each network's Measured rate,
// drops the IP networks that some node cannot use, and returns what is wrong with the links.
func Rank(ctx context.Context, cluster *runners.Cluster, inv *inventory.Inventory) ([]inventory.Finding, error) {
	quick := thoroughness{rounds: 1, budget: 3 * time.Second, window: 80 * time.Millisecond}
	if len(inv.Nodes) <= 4 { // one round would have too few pairs to compare
		quick.rounds = 3
	}
	var findings []inventory.Finding
	var unusable []string
	err := testLinks(ctx, cluster, inv, quick, func(network inventory.Network, report links.Report) {
		findings = append(findings, report.Findings(network)...)
		// An MPI library may well work where perftest does not.
		if !report.Carries() && network.Kind != inventory.RDMA {
			unusable = append(unusable, network.Name)
		}
	})
	inv.Networks = slices.DeleteFunc(inv.Networks, func(n inventory.Network) bool { return slices.Contains(unusable, n.Name) })
	for i := range findings {
		findings[i].Blocks = len(inv.Networks) == 0
	}
	if err != nil {
		return findings, err
	}
	return findings, retestLaggards(inv.Networks, func(network inventory.Network) (float64, error) {
		alone := *inv
		alone.Networks = []inventory.Network{network}
		err := testLinks(ctx, cluster, &alone, quick, func(inventory.Network, links.Report) {})
		return alone.Networks[0].Measured, err
	})
}

// retestLaggards gives a rail that seems far slower than its like more chances. A moment's load can only
// lower a rate, and would change which rail comes first, and with it the values of the fabric knob.
func retestLaggards(networks []inventory.Network, measure func(inventory.Network) (float64, error)) error {
	const chances = 4
	for range chances {
		for i, network := range networks {
			lags := slices.ContainsFunc(networks, func(other inventory.Network) bool {
				return other.Kind == network.Kind && other.Measured > 2*network.Measured
			})
			if !lags || network.HostNames || network.Measured == 0 {
				continue
			}
			rate, err := measure(network)
			if err != nil {
				return err
			}
			networks[i].Measured = max(network.Measured, rate)
		}
	}
	return nil
}

// CheckLinks measures every pair of nodes on every network, or a sample of them on more than 64 nodes,
// and names the links that stay bad when retested. It also fills in each network's Measured rate.
func CheckLinks(ctx context.Context, cluster *runners.Cluster, inv *inventory.Inventory) ([]inventory.Finding, error) {
	const mostPairs = 64 * 63 / 2
	full := thoroughness{rounds: max(2, 2*mostPairs/len(inv.Nodes)), budget: 30 * time.Second, window: 120 * time.Millisecond}
	var findings []inventory.Finding
	tested := map[string]bool{}
	err := testLinks(ctx, cluster, inv, full, func(network inventory.Network, report links.Report) {
		tested[network.Name] = true
		if findings = append(findings, report.Findings(network)...); report.Healthy.Failure == "" {
			findings = append(findings, report.Summary(network))
		}
	})
	if err != nil {
		return nil, err
	}
	for _, network := range inv.Networks {
		if tested[network.Name] {
			continue
		}
		untested := inventory.Finding{
			ID: "links-untested", Severity: inventory.Info, Nodes: inv.Hosts(), Device: network.Name,
			Message: network.Name + " was not measured, since no link lies between these nodes",
			Remedy:  "name two or more nodes with --hosts",
		}
		if network.Kind == inventory.RDMA && len(inv.Nodes) > 1 {
			untested.Severity, untested.Message = inventory.Warning, network.Name+" was not measured, since some node lacks perftest"
			untested.Remedy = "install the perftest package on every node"
		}
		findings = append(findings, untested)
	}
	return findings, nil
}

// testLinks takes the networks one by one, since two of them may share a card or a processor.
func testLinks(ctx context.Context, cluster *runners.Cluster, inv *inventory.Inventory, how thoroughness, done func(inventory.Network, links.Report)) error {
	if len(inv.Nodes) < 2 {
		return nil
	}
	for i, network := range inv.Networks {
		test := links.Test{Nodes: len(inv.Nodes), Rounds: how.rounds, Budget: how.budget}
		switch {
		case network.Kind != inventory.RDMA && !inv.OneStack():
			test.Probe, test.Jitter = tcpProbe(cluster, network, how.window), 200e-6
		case network.Kind == inventory.RDMA && verbs.Available(ctx, cluster) == nil:
			test.Probe, test.Jitter = verbsProbe(cluster, network), 5e-6
		default:
			continue
		}
		report, err := test.Run(ctx)
		if err != nil {
			return err
		}
		inv.Networks[i].Measured = report.Healthy.Rate
		done(network, report)
	}
	return nil
}

func verbsProbe(cluster *runners.Cluster, network inventory.Network) func(context.Context, int, int) (links.Sample, error) {
	const deadline = 20 * time.Second
	return func(ctx context.Context, a, b int) (sample links.Sample, err error) {
		sample.Latency, sample.Rate, err = verbs.Pair(ctx, cluster.Nodes()[a], cluster.Nodes()[b], network.Ends[a], network.Ends[b], deadline)
		return sample, err
	}
}

// tcpProbe sends both ways at once, so that the slower direction sets the rate.
func tcpProbe(cluster *runners.Cluster, network inventory.Network, window time.Duration) func(context.Context, int, int) (links.Sample, error) {
	const size, deadline = 256 << 10, 4 * time.Second
	run := step.Run{Window: window, Deadline: deadline, Phases: []step.Phase{
		{Name: "latency", Pattern: step.PingPong, Sizes: []int{8}, Count: 1},
		{Name: "bandwidth", Pattern: step.Exchange, Sizes: []int{size}, Count: 1},
	}}
	end := func(node int) tcp.Endpoint {
		return tcp.Endpoint{Node: cluster.Nodes()[node], Addresses: []netip.Addr{network.Ends[node].Address}}
	}
	return func(ctx context.Context, a, b int) (links.Sample, error) {
		result, _, err := tcp.Measure(ctx, []tcp.Endpoint{end(a), end(b)}, 1, run)
		if err != nil {
			return links.Sample{}, err
		}
		// In a ring of two, both neighbours are the same node.
		return links.Sample{Latency: result.Phases[0].Seconds / 2, Rate: 2 * size / result.Phases[1].Seconds}, nil
	}
}
