package nodeknobs_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"

	"autotune/internal/inventory"
	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/runners"
)

// listen opens a port on a node, or closes it again.
const listen runners.Method[bool, netip.AddrPort] = "test.listen"

func registerListener(agent *runners.Agent) {
	var listener net.Listener
	listen.Handle(agent, func(_ context.Context, open bool) (address netip.AddrPort, err error) {
		if !open {
			return address, listener.Close()
		}
		if listener, err = net.Listen("tcp4", ":0"); err != nil {
			return address, err
		}
		return listener.Addr().(*net.TCPAddr).AddrPort(), nil
	})
}

func TestMountsAreListedAskedAboutAndProbed(t *testing.T) {
	l := newLab(t)
	server := l.cluster.Nodes()[1]
	address := netip.AddrPortFrom(l.options.IO.Ends[1].Address, must(listen.Call(t.Context(), server, true)).Port())
	l.inv.Nodes[0].Mounts = []inventory.Mount{
		{Path: "/home", Type: "nfs", Interface: "hs0", Servers: []netip.AddrPort{address}},
		{Path: "/scratch", Type: "lustre", Interface: "hs1"},
	}
	n, offer := l.begin()
	plan := n.Plan(offer.Knobs)
	if len(plan.Questions) != 2 || !strings.Contains(plan.Text, `lab1: hs0 carries the nfs mount "/home"`) || strings.Contains(plan.Text, "/scratch") {
		t.Errorf("%+v", plan)
	}
	if plan := n.Plan(space.Space{{Name: "tcp.rmem", Scope: space.Node}}); len(plan.Questions) != 1 {
		t.Errorf("a plan that changes no interface asks %q", plan.Questions)
	}
	must(n.Set(t.Context(), space.Config{"mtu": "9000"}))
	must(listen.Call(t.Context(), server, false))
	_, err := n.Set(t.Context(), space.Config{"mtu": "4200"})
	if !errors.As(err, new(*study.Fault)) || !strings.Contains(err.Error(), "lab1: storage server "+address.String()) || l.mtus("hs0") != "mtu 1500, mtu 1500" {
		t.Errorf("%v, %s", err, l.mtus("hs0"))
	}
}
