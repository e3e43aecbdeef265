package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"autotune/test/links"
	"autotune/test/rig"
)

// BenchmarkCheckLinks counts how often, in ten runs each, check --links clears a healthy testbed of 8 nodes,
// and names exactly the one rail that was slowed to a tenth. The slow rail moves from run to run.
func BenchmarkCheckLinks(b *testing.B) {
	const nodes, runs = 8, 10
	bed := rig.NewTestbed(b, nodes)
	rig.Binary(b)
	var cleared, found, all float64
	began := time.Now()
	for b.Loop() {
		for run := range runs {
			all++
			if status, named := links.Check(b, bed, nodes); status == 0 && len(named) == 0 {
				cleared++
			}
			node, device := fmt.Sprint("tb", 1+run%nodes), fmt.Sprint("hs", run%2)
			links.Shape(b, bed, node, device, "400mbit")
			if status, named := links.Check(b, bed, nodes); status == 3 && slices.Equal(named, []string{"link-slow " + node + " " + device}) {
				found++
			}
			links.Shape(b, bed, node, device, "4gbit")
		}
	}
	b.ReportMetric(runs*cleared/all, "healthy-cleared/10")
	b.ReportMetric(runs*found/all, "slow-named/10")
	b.ReportMetric(time.Since(began).Seconds()/(2*all), "s/check")
}
