package mpi

import (
	"cmp"
	"math"
	"slices"

	"autotune/internal/study"
)

// gap is a range of sizes that lies outside a collective's rules. Some libraries leave their tuned choice there too.
type gap struct {
	collective
	from, to int
}

func (g gap) middle() int { return max(8, int(math.Sqrt(float64(g.from)*float64(g.to)))&^7) }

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
		for ; next+8 < rule.From; next *= widest {
			gaps = append(gaps, gap{c, next, min(widest*next, rule.From) - 1})
		}
		next = rule.To + 1
	}
	return gaps
}

// fillGaps adds a rule for each gap that the other rules slow down, if an algorithm does clearly better there.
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
	for _, each := range winners {
		i := slices.IndexFunc(slowed, func(g gap) bool { return g.knob == each.knob && g.middle() == each.sizes[each.at] })
		each.rule.From, each.rule.To, each.rule.Speedup = slowed[i].from, slowed[i].to, each.rule.Speedup*speedups[i]
		rules = append(rules, each.rule)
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
		mean, least := gains(g.items(g.middle()), func(it item) float64 { return quick(own[it].samples()) / quick(ruled[it].samples()) })
		if least < 1/suspicious {
			slowed, speedups = append(slowed, g), append(speedups, mean)
		}
	}
	return slowed, speedups, nil
}

// gapItems returns the traffic that the library's rules may slow although they do not speed it up.
func (l *library) gapItems() (items []item) {
	if !l.knobs.RulesReachEverySize() {
		return nil
	}
	winning := slices.DeleteFunc(slices.Clone(l.rules), func(rule study.Rule) bool {
		return rule.Ranks() != l.place.Ranks() || rule.Speedup < clearGain
	})
	for _, each := range l.collectives() {
		for _, g := range each.gaps(winning) {
			items = append(items, item{pattern: g.pattern, size: g.middle()})
		}
	}
	return items
}
