package workloads

import (
	"context"

	"autotune/internal/inventory"
	"autotune/internal/reference"
	"autotune/runners"
	"autotune/workloads/internal/links"
)

// Rank is the quick link test that comes before tuning. It fills in each network's Measured rate,
// drops the IP networks that some node cannot use, and returns what is wrong with the links.
func Rank(ctx context.Context, cluster *runners.Cluster, inv *inventory.Inventory) ([]inventory.Finding, error) {
	return links.Screen(ctx, cluster, inv)
}

// CheckLinks measures every pair of nodes on every network, or a sample of them on more than 64 nodes,
// and names the links that stay bad when retested. It also fills in each network's Measured rate.
func CheckLinks(ctx context.Context, cluster *runners.Cluster, inv *inventory.Inventory) ([]inventory.Finding, error) {
	_, findings, err := links.Measure(ctx, cluster, inv, nil)
	return findings, err
}

// MeasureLinks is CheckLinks that also returns what each network reached.
// Unless was is nil, it names the networks and nodes that have become slower since.
func MeasureLinks(ctx context.Context, cluster *runners.Cluster, inv *inventory.Inventory, was *reference.Reference) ([]reference.Link, []inventory.Finding, error) {
	return links.Measure(ctx, cluster, inv, was)
}
