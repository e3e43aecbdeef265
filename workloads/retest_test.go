package workloads

import (
	"slices"
	"testing"

	"autotune/internal/inventory"
)

func TestOnlyARailThatStaysSlowRanksAsSlow(t *testing.T) {
	networks := []inventory.Network{
		{Name: "eth0", HostNames: true, Measured: 1},
		{Name: "disturbed", Measured: 1},
		{Name: "healthy", Measured: 8},
		{Name: "slow", Measured: 2},
	}
	retests := map[string][]float64{"disturbed": {2, 7}, "slow": {2, 1, 2, 1}}
	err := retestLaggards(networks, func(n inventory.Network) (float64, error) {
		rates := retests[n.Name]
		if len(rates) == 0 {
			t.Fatalf("%s was retested once too often", n.Name)
		}
		retests[n.Name] = rates[1:]
		return rates[0], nil
	})
	var got []float64
	for _, network := range networks {
		got = append(got, network.Measured)
	}
	if want := []float64{1, 7, 8, 2}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}
