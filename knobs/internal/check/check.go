// Package check finds what is wrong with the nodes from their inventory alone. It sends no traffic.
package check

import (
	"cmp"
	"slices"
	"strings"

	"autotune/internal/hostlist"
	"autotune/internal/inventory"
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
	order := []inventory.Severity{inventory.Error, inventory.Warning, inventory.Info}
	slices.SortStableFunc(r.findings, func(a, b inventory.Finding) int {
		return cmp.Compare(slices.Index(order, a.Severity), slices.Index(order, b.Severity))
	})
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

// group is the hosts that gave one answer.
type group struct {
	value string
	hosts []string
}

// groupBy puts the largest group first, and among equals the one that came first. It skips empty answers.
func groupBy(nodes []inventory.Node, answer func(i int) string) []group {
	var groups []group
	position := map[string]int{}
	for i, node := range nodes {
		value := answer(i)
		if value == "" {
			continue
		}
		if _, known := position[value]; !known {
			position[value] = len(groups)
			groups = append(groups, group{value: value})
		}
		groups[position[value]].hosts = append(groups[position[value]].hosts, node.Host)
	}
	slices.SortStableFunc(groups, func(a, b group) int { return len(b.hosts) - len(a.hosts) })
	return groups
}

// addOdd reports the hosts outside the largest group, or all of them if no group is the largest.
func (r *report) addOdd(groups []group, finding inventory.Finding) {
	const mostShown = 5
	if len(groups) < 2 {
		return
	}
	var clauses, odd []string
	for i, g := range groups {
		if i < mostShown {
			clauses = append(clauses, g.value+" on "+hostlist.Fold(g.hosts))
		} else if i == mostShown {
			clauses = append(clauses, "...")
		}
		if i > 0 || len(g.hosts) == len(groups[1].hosts) {
			odd = append(odd, g.hosts...)
		}
	}
	finding.Message += ": " + strings.Join(clauses, "; ")
	r.add(finding, odd...)
}
