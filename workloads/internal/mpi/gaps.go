package mpi

import (
	"cmp"
	"slices"

	"autotune/internal/study"
)

// gap is a range of sizes that lies outside a collective's rules. Some libraries leave their tuned choice there too.
type gap struct {
	collective
	from, to int
}

func (g gap) middle() int { return max(8, between(g.from, g.to)) }

// gaps returns what the rules leave of the measured sizes, in pieces so narrow that the middle can stand for each.
// A collective without rules has none.
func (c collective) gaps(rules []study.Rule) (gaps []gap) {
	const widest = 4
	rules = slices.DeleteFunc(slices.Clone(rules), func(rule study.Rule) bool { return rule.Knob != c.knob })
	if len(rules) == 0 {
		return nil
	}
	slices.SortFunc(rules, func(a, b study.Rule) int { return cmp.Compare(a.From, b.From) })
	next := 8
	for _, rule := range append(rules, study.Rule{From: slices.Max(c.sizes) + 1}) {
		for next+8 < rule.From {
			end := widest * next
			if end+end/4 > rule.From { // what would be left is too narrow to time
				end = rule.From
			}
			gaps, next = append(gaps, gap{c, next, end - 1}), end
		}
		next = rule.To + 1
	}
	return gaps
}

// fillGaps adds a rule for each gap that the other rules slow down. It names an algorithm that does clearly better
// there, or else the one that applies anyway, so that the loss is on record.
func (c contest) fillGaps(rules []study.Rule) ([]study.Rule, error) {
	slowed, speedups, err := c.slowedGaps(rules)
	if err != nil || len(slowed) == 0 {
		return rules, err
	}
	repair := c
	repair.collectives = nil
	for _, g := range slowed {
		if n := len(repair.collectives); n == 0 || repair.collectives[n-1].knob != g.knob {
			repair.collectives = append(repair.collectives, collective{pattern: g.pattern, knob: g.knob, algorithms: g.algorithms})
		}
		last := &repair.collectives[len(repair.collectives)-1]
		last.sizes = append(last.sizes, g.middle())
	}
	winners, err := repair.screen(rules)
	for i, g := range slowed {
		rule := study.Rule{Knob: g.knob, Algorithm: c.elsewhere, Nodes: c.nodes, PPN: c.ppn, Speedup: 1}
		if at := slices.IndexFunc(winners, func(w candidate) bool { return w.knob == g.knob && w.sizes[w.at] == g.middle() }); at >= 0 {
			rule = winners[at].rule
		}
		rule.From, rule.To, rule.Speedup = g.from, g.to, rule.Speedup*speedups[i]
		rules = append(rules, rule)
	}
	slices.SortFunc(rules, func(a, b study.Rule) int { return cmp.Or(cmp.Compare(a.Knob, b.Knob), cmp.Compare(a.From, b.From)) })
	return rules, err
}

// slowedGaps returns the gaps that seem slower under the rules than without them, and their speed-ups.
func (c contest) slowedGaps(rules []study.Rule) (slowed []gap, speedups []float64, err error) {
	var gaps []gap
	var p plan
	for _, each := range c.collectives {
		gaps = append(gaps, each.gaps(rules)...)
	}
	for _, g := range gaps {
		p.items = append(p.items, g.items(g.middle())...)
	}
	if len(gaps) == 0 {
		return nil, nil, nil
	}
	own, err := c.time(nil, p, 2)
	if err != nil {
		return nil, nil, err
	}
	ruled, err := c.time(rules, p, 2)
	if err != nil {
		return nil, nil, err
	}
	for _, g := range gaps {
		_, least := gains(g.items(g.middle()), func(it item) float64 { return quick(own[it].samples()) / quick(ruled[it].samples()) })
		if least < 1/suspicious {
			slowed, speedups = append(slowed, g), append(speedups, least)
		}
	}
	return slowed, speedups, nil
}

// slowedByRules returns the traffic that stayed slower when the gaps were filled.
func (l *library) slowedByRules() (items []item) {
	for _, each := range l.collectives() {
		for _, rule := range l.rules {
			if rule.Knob == each.knob && rule.Ranks() == l.place.Ranks() && rule.Speedup < 1/suspicious {
				items = append(items, each.items(gap{each, rule.From, rule.To}.middle())...)
			}
		}
	}
	return items
}
