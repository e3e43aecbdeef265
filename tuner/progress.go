package tuner

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize/english"

	"autotune/internal/study"
)

// progress passes the search's progress on. It also says, once each, what the study will cost and what its noise will hide.
func (s *session) progress(p Progress) {
	if p.Left > 0 {
		s.sayPrice(p.Planned-p.Done, p.Left)
	}
	// In the first runs, the model cannot tell the knobs' effects from noise.
	const settledRuns = 10
	if !s.saidNoise && p.Done >= min(settledRuns, p.Planned/2) && p.SmallestVisibleGain > study.NotableGain && p.Speedup < p.SmallestVisibleGain {
		s.saidNoise = true
		s.Terminal.Note(fmt.Sprintf("Runs vary by about %.0f%%, so this study cannot confirm a gain of under %.0f%%. More --trials, longer runs or quieter nodes would show smaller ones.",
			100*p.Noise, 100*(p.SmallestVisibleGain-1)))
	}
	p.Done, p.Planned = p.Done+s.firstRuns, p.Planned+s.firstRuns
	s.Terminal.Progress(p)
}

func (s *session) sayPrice(runs int, takes time.Duration) {
	if s.saidPrice || runs == 0 {
		return
	}
	s.saidPrice = true
	if budget := s.searchBudget(); budget > 0 {
		takes = min(takes, budget)
	}
	nodes := len(s.cluster.Nodes())
	s.Terminal.Note(fmt.Sprintf("At the baseline's pace, the other %d runs take up to %s, which is %.2f node-hours on %s.",
		runs, takes.Round(time.Second), math.Ceil(100*takes.Hours()*float64(nodes))/100, english.Plural(nodes, "node", "")))
}
