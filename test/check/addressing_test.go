package check

import (
	"fmt"
	"testing"

	"autotune/test/rig"
)

// TestAddressing gives the testbed's two rails the address plans of real sites. $N is the node's number.
func TestAddressing(t *testing.T) {
	bed := rig.NewTestbed(t, 2)
	check := func(args ...string) report {
		return read(t, bed.Command("tb0", append([]string{rig.Binary(t), "check", "--json", "--hosts", "tb[1-2]"}, args...)...))
	}
	const oneSubnet = "ip addr add 10.1.0.1$N/24 dev hs0; ip addr add 10.1.0.2$N/24 dev hs1"
	for _, c := range []struct{ name, plan, networks, findings, device, byHand string }{
		{name: "a routing table for each rail", networks: "eth0* hs0 hs1", plan: `for r in 0 1; do
			ip addr add 10.$r.$N.1/31 dev hs$r; ip route add 10.$r.0.0/16 via 10.$r.$N.0 table 10$r; ip rule add from 10.$r.$N.1 table 10$r; done`},
		{name: "subnets that no route joins", plan: "ip addr add 10.1.$N.1/24 dev hs0", networks: "eth0*",
			findings: "info port-left-out [tb1 tb2] hs0", device: "hs0", byHand: "hs0*"},
		{name: "link-local addresses", plan: "ip addr add 169.254.1.$N/16 dev hs0", networks: "eth0*",
			findings: "info port-left-out [tb1 tb2] hs0", device: "hs0", byHand: "hs0*"},
		{name: "an address on loopback", plan: "ip addr add 10.9.0.$N/32 dev lo; ip route add 10.9.0.$((3 - N)) dev hs1", networks: "eth0* hs1",
			device: "lo", byHand: "hs1*"},
		{name: "two ports in one subnet", plan: oneSubnet, networks: "eth0* hs0 hs1", findings: "warning shared-subnet [tb1 tb2] hs1"},
		{name: "the same, routed by source", networks: "eth0* hs0 hs1",
			plan: oneSubnet + "; ip route add 10.1.0.0/24 dev hs1 table 102; ip rule add from 10.1.0.2$N table 102"},
	} {
		for n := 1; n <= 2; n++ {
			const wipe = "ip -4 addr flush dev hs0; ip -4 addr flush dev hs1; ip addr flush dev lo scope global; ip route flush dev hs1"
			rig.Must(t, bed.Command(fmt.Sprint("tb", n), "sh", "-ec", fmt.Sprintf("N=%d; %s; %s", n, wipe, c.plan)))
		}
		r := check()
		same(t, c.name, r.networks(), c.networks)
		same(t, c.name, r.findings(), c.findings)
		if c.device != "" {
			same(t, c.name+", by hand", check("--devices", "tb[1-2]="+c.device).networks(), c.byHand)
		}
	}

	r := check("--hosts", "tb1,tb2,10.77.0.2")
	if f := r.Findings[0]; f.ID != "same-machine" || !f.Blocks || fmt.Sprint(f.Nodes) != "[tb1 10.77.0.2]" {
		t.Errorf("one machine under two names: %+v", r.Findings)
	}
}
