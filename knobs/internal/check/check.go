// Package check finds what is wrong with the nodes from their inventory alone. It sends no traffic.
package check

import (
	"autotune/internal/hostlist"
	"autotune/internal/inventory"
	"autotune/knobs/internal/networks"
)

// Run returns the findings, the gravest first. Nodes with the same finding share one.
func Run(inv *inventory.Inventory) []inventory.Finding {
	r := &report{index: map[findingKey]int{}, findings: []inventory.Finding{}}
	for _, rule := range []func(*report, *inventory.Inventory){
		noCommonNetwork, portStates, slowPorts, pcie, errorCounters, gidIndexes, verbsDevices,
		duplicateAddresses, partialNetworks, mismatches, memlock, governor, oddNodes,
	} {
		rule(r, inv)
	}
	inventory.SortFindings(r.findings)
	return r.findings
}

type findingKey struct{ id, device, message string }

type report struct {
	findings []inventory.Finding
	index    map[findingKey]int
}

func (r *report) add(finding inventory.Finding, hosts ...string) {
	key := findingKey{finding.ID, finding.Device, finding.Message}
	at, known := r.index[key]
	if !known {
		at = len(r.findings)
		r.index[key] = at
		r.findings = append(r.findings, finding)
	}
	r.findings[at].Nodes = append(r.findings[at].Nodes, hosts...)
}

// addOdd reports the hosts outside the largest group, or all of them if no group is the largest.
func (r *report) addOdd(groups []hostlist.Group, finding inventory.Finding) {
	if len(groups) < 2 {
		return
	}
	finding.Message += ": " + networks.Spread(groups)
	if len(groups[0].Hosts) > len(groups[1].Hosts) {
		groups = groups[1:]
	}
	for _, group := range groups {
		r.add(finding, group.Hosts...)
	}
}
