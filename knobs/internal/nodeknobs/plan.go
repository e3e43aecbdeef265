package nodeknobs

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"autotune/internal/hostlist"
	"autotune/internal/inventory"
	"autotune/internal/space"
	"autotune/knobs/internal/lease"
)

// Plan is what the admin must see, and agree to, before a node changes.
type Plan struct {
	// Text is empty if no node would change.
	Text string
	// Questions must each be answered with yes.
	Questions []string
}

// searched returns our knobs that are in a space.
func (n *Knobs) searched(s space.Space) []*knob {
	return slices.DeleteFunc(slices.Clone(n.knobs), func(k *knob) bool {
		found, _ := s.Find(k.name)
		return found.Scope != space.Node || k.obstacle != ""
	})
}

// touched returns the networks whose devices a search of the space may change.
func (n *Knobs) touched(s space.Space) []inventory.Network {
	var networks []inventory.Network
	reachable := n.reachable(s)
	for _, k := range n.searched(s) {
		for _, p := range k.places {
			if p.network != nil && k.among(p, reachable) {
				networks = append(networks, *p.network)
			}
		}
	}
	return distinct(networks)
}

// reachable returns the IP networks that phases may use once the job knobs have been filtered.
func (n *Knobs) reachable(s space.Space) []inventory.Network {
	fabric, searched := s.Find(space.Fabric)
	if !searched {
		whole, _ := n.options.Job.Find(space.Fabric)
		fabric.Values = []space.Value{whole.Default}
	}
	var networks []inventory.Network
	for _, value := range fabric.Values {
		networks = append(networks, n.usedWith(value)...)
	}
	return networks
}

func (n *Knobs) devices(networks []inventory.Network, host string) []string {
	devices := make([]string, len(networks))
	for i, network := range networks {
		devices[i] = network.Ends[n.index[host]].Interface
	}
	return devices
}

// Plan describes what a search of the space would change.
func (n *Knobs) Plan(s space.Space) Plan {
	knobs, hosts, touched := n.searched(s), hostlist.Fold(n.inv.Hosts()), n.touched(s)
	if len(knobs) == 0 {
		return Plan{}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "These settings will change on %s during the trials, and go back afterwards:\n", hosts)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  KNOB\tWHERE\tNOW\tVALUES")
	for _, k := range knobs {
		var where, tried []string
		for _, p := range k.places {
			if p.network == nil {
				where = []string{"node"}
			} else if k.among(p, touched) {
				where = append(where, p.network.Devices()...)
			}
		}
		found, _ := s.Find(k.name)
		for _, value := range found.Values {
			if value != space.Unset {
				tried = append(tried, string(value))
			}
		}
		now := strings.Replace(string(k.current()), string(space.Unset), "varies", 1)
		if len(where) > 0 {
			fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", k.name, strings.Join(where, ","), now, strings.Join(tried, " "))
		}
	}
	table.Flush()
	guards := lease.Questions(n.inv.Nodes, func(host string) []string { return n.devices(touched, host) })
	return Plan{text.String() + lease.Facts(guards), append([]string{fmt.Sprintf("Change these settings on %s?", hosts)}, guards...)}
}
