// Package check tests `autotune check` from outside.
package check

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"autotune/internal/inventory"
	"autotune/test/rig"
)

type report struct {
	inventory.Inventory
	Findings []inventory.Finding
	status   int
}

func read(t *testing.T, cmd *exec.Cmd) report {
	t.Helper()
	result := rig.Run(t, cmd)
	r := report{status: result.Status}
	if err := json.Unmarshal([]byte(result.Stdout), &r); err != nil {
		t.Fatalf("%v: %s", err, result)
	}
	return r
}

// findings spells each as "SEVERITY ID NODES DEVICE". The machine's own governor is not the test's doing.
func (r report) findings() string {
	var lines []string
	for _, f := range r.Findings {
		if f.ID != "power-saving-governor" || r.Nodes[0].Kernel == "" {
			lines = append(lines, strings.TrimSpace(fmt.Sprint(f.Severity, " ", f.ID, " ", f.Nodes, " ", f.Device)))
		}
	}
	return strings.Join(lines, "\n")
}

func same(t *testing.T, what, got, want string) {
	t.Helper()
	if want = strings.TrimSpace(want); got != want {
		t.Errorf("%s:\n%s\nwant:\n%s", what, got, want)
	}
}
