// Package links drives `autotune check --links` on a testbed, for its test and its benchmark.
package links

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"autotune/internal/inventory"
	"autotune/test/rig"
)

// Shape sets the rate at which one node can send on a device.
func Shape(tb testing.TB, bed *rig.Testbed, node, device, rate string) {
	tb.Helper()
	rig.Must(tb, exec.Command("tc", "-n", bed.Namespace(node), "qdisc", "replace", "dev", device, "root",
		"tbf", "rate", rate, "burst", "128kb", "latency", "20ms"))
}

// ShapeAll is Shape for each of the first nodes.
func ShapeAll(tb testing.TB, bed *rig.Testbed, nodes int, device, rate string) {
	tb.Helper()
	for i := range nodes {
		Shape(tb, bed, fmt.Sprint("tb", i+1), device, rate)
	}
}

// Check tests the links of the first nodes. It returns the exit status, and each error as "ID NODES DEVICE".
func Check(tb testing.TB, bed *rig.Testbed, nodes int, flags ...string) (status int, named []string) {
	tb.Helper()
	check := []string{rig.Binary(tb), "check", "--links", "--json", "--hosts", fmt.Sprintf("tb[1-%d]", nodes)}
	result := rig.Run(tb, bed.Command("tb0", append(check, flags...)...))
	var report struct{ Findings []inventory.Finding }
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		tb.Fatalf("%v: %s", err, result)
	}
	measured := 0
	for _, finding := range report.Findings {
		if finding.ID == "links-measured" {
			measured++
		}
		if finding.Severity == inventory.Error {
			tb.Log(finding.Message)
			named = append(named, fmt.Sprintf("%s %s %s", finding.ID, strings.Join(finding.Nodes, ","), finding.Device))
		}
	}
	if measured != 3 {
		tb.Fatalf("%d of the three networks were measured: %s", measured, result)
	}
	return result.Status, named
}
