package knobs

import (
	"time"

	"autotune/internal/inventory"
	"autotune/internal/reference"
	"autotune/knobs/internal/check"
)

// CheckSince is Check beside an earlier state of the nodes, by which it judges error counters, link rates and missing devices.
func CheckSince(inv *inventory.Inventory, was *reference.Reference) []inventory.Finding {
	return check.Since(inv, was, time.Since(was.Taken))
}
