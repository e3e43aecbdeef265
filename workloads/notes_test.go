package workloads

import (
	"strings"
	"testing"

	"autotune/internal/inventory"
)

func TestAnMPIResultSaysWhatIPoIBSettingsCannotAffect(t *testing.T) {
	for _, c := range []struct {
		engine string
		beside inventory.Kind
		want   int
	}{{"mpi", inventory.RDMA, 1}, {"mpi", inventory.Ethernet, 0}, {"tcp", inventory.RDMA, 0}} {
		inv := &inventory.Inventory{Networks: []inventory.Network{{Kind: inventory.IPoIB}, {Kind: c.beside}}}
		b := &Bench{options: Options{Inventory: inv}, kind: tcpEngine}
		if notes := strings.Join(b.Notes(), " "); strings.Count(notes, "cannot affect them") != c.want {
			t.Errorf("%+v: %q", c, notes)
		}
	}
}
