package tuner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"autotune/internal/hostlist"
	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/results"
	"autotune/runners"
	"autotune/tuner/internal/loop"
	"autotune/workloads"
)

// run searches, puts the nodes back, and saves whatever was learnt, however the search ended.
func (s *session) run(ctx context.Context, store *results.Store) error {
	record := store.Study()
	err := s.search(ctx, store)
	if err == nil {
		// The verdict is kept even if what follows is cut short.
		err = errors.Join(store.Save(), s.measureScaling(ctx, record))
	}
	if s.node != nil { // also where probing has ruled out every node knob
		err = errors.Join(err, s.node.End())
		s.notes = append(s.notes, s.node.Notes()...)
		if err != nil { // no summary follows, and a note may name a value that was not restored
			for _, note := range s.node.Notes() {
				s.Terminal.Note(note)
			}
		}
	}
	if err == nil {
		err = s.measureCurves(ctx, record)
	}
	record.Findings, record.Notes = s.findings, slices.Concat(s.subject.Notes(), s.notes)
	if saveErr := store.Save(); saveErr != nil && (err == nil || err.Error() != saveErr.Error()) {
		err = errors.Join(err, saveErr)
	}
	if err != nil && slices.ContainsFunc(record.Trials, func(t study.Trial) bool { return t.Status == study.Done }) {
		return &Interrupted{Study: record.Name, Trials: len(record.Trials), cause: err}
	}
	return err
}

func (s *session) search(ctx context.Context, store *results.Store) (err error) {
	record := store.Study()
	if s.changesNodes() {
		if s.offer, err = s.node.Begin(ctx, s.offer); err != nil {
			return err
		}
	}
	if len(record.Trials) == 0 { // probing may have narrowed the knobs, and the process may not live to conclude
		record.Offer = s.offer
		if err := store.Save(); err != nil {
			return err
		}
	}
	groups, err := s.groups(ctx)
	if err != nil {
		return err
	}
	sitting := 1
	if past := record.Trials; len(past) > 0 {
		sitting = past[len(past)-1].Sitting + 1
	}
	s.Terminal.Note(fmt.Sprintf("Study %s: %s on %s, in up to %d runs.",
		record.Name, english.Plural(len(s.offer.Knobs), "knob", ""), hostlist.Fold(s.cluster.Hosts()), s.request.Trials))
	var confirmExtra time.Duration
	if s.bench != nil {
		confirmExtra = s.bench.SustainedExtra()
	}
	conclusion, err := loop.Run(ctx, loop.Options{
		Space: s.offer.Knobs, Early: s.offer.Early, Trials: s.request.Trials, Budget: s.searchBudget(), Seed: s.request.Seed,
		Sitting: sitting, Past: slices.Clone(record.Trials), Hints: s.hints(store), Bench: s.allNodes(), Groups: groups, ConfirmExtra: confirmExtra,
		Record: func(t study.Trial) error {
			if err := store.AddTrial(t); err != nil {
				return err
			}
			s.Terminal.Trial(t)
			return nil
		},
		Progress: s.progressWithPrice(),
	})
	// An interrupted sitting does not take back an earlier one's answer.
	if conclusion.Complete || !record.Conclusion.Complete {
		s.conclude(record, conclusion)
	}
	return err
}

func (s *session) conclude(record *study.Study, conclusion study.Conclusion) {
	finalist := s.offer.Knobs.Resolve(conclusion.Best)
	record.Conclusion, record.Site, record.Offer, record.Request.Nodes = conclusion, s.site(finalist), s.offer, s.request.Nodes
	// A knob file's defaults are what the program does anyway, so the job needs no line for them.
	needed := s.offer.Knobs.Changes(finalist)
	for _, k := range s.offer.Knobs {
		if value, active := finalist[k.Name]; active && k.Held {
			needed[k.Name] = value
		}
	}
	job := s.subject.Job(finalist, s.file.Variables(needed))
	record.Variables, record.Files, record.NodeSettings = job.Variables, job.Files, nil
	if s.changesNodes() {
		record.NodeSettings = s.node.Settings(finalist)
	}
}

// progressWithPrice says, once the baseline has been timed, what the study will cost.
func (s *session) progressWithPrice() func(Progress) {
	priced := false
	return func(p Progress) {
		if !priced && p.Left > 0 {
			priced = true
			nodes := len(s.cluster.Nodes())
			s.Terminal.Note(fmt.Sprintf("At the baseline's pace, the other %d runs take up to %s, which is %.2f node-hours on %s.",
				p.Planned-p.Done, p.Left.Round(time.Second), math.Ceil(100*p.Left.Hours()*float64(nodes))/100, english.Plural(nodes, "node", "")))
		}
		s.Terminal.Progress(p)
	}
}

// limitTime sets when the sitting must be over: at the end of --budget, or shortly before the job's.
func (s *session) limitTime() error {
	if s.request.Budget > 0 {
		s.deadline = s.started.Add(s.request.Budget)
	}
	allocation, _, err := runners.Allocation()
	s.endBefore(allocation.Deadline)
	return err
}

// endBefore brings the deadline to shortly before a limit, unless that is zero.
func (s *session) endBefore(limit time.Time) {
	// The margin covers the budget's own tolerance, restoring and saving.
	left := time.Until(limit)
	if end := limit.Add(-left/10 - min(left/10, time.Minute)); !limit.IsZero() && (s.deadline.IsZero() || end.Before(s.deadline)) {
		s.deadline = end
	}
}

// searchBudget is the time left, less a share for --scale. Zero means no limit.
func (s *session) searchBudget() time.Duration {
	if s.deadline.IsZero() {
		return 0
	}
	left := time.Until(s.deadline)
	if len(s.request.Scale) > 0 {
		left -= left / 4
	}
	return max(left, time.Millisecond)
}

// optional runs a measurement that the verdict does not need, in the time that is left.
func (s *session) optional(ctx context.Context, what string, measure func(context.Context) error) error {
	limited := ctx
	if !s.deadline.IsZero() {
		var cancel context.CancelFunc
		limited, cancel = context.WithDeadline(ctx, s.deadline)
		defer cancel()
	}
	s.Terminal.Note("Measuring " + what + ".")
	err := measure(limited)
	if fault, isFault := errors.AsType[*study.Fault](err); isFault {
		s.notes = append(s.notes, fmt.Sprintf("Not measured: %s, since a run was %s: %s", what, fault.Status, fault.Cause))
	} else if err != nil && ctx.Err() == nil && limited.Err() != nil {
		s.notes = append(s.notes, "There was no time left to measure "+what+".")
	} else {
		return err
	}
	return nil
}

func (s *session) measureCurves(ctx context.Context, record *study.Study) error {
	if s.bench == nil || len(record.Curves) > 0 || !s.searches(space.Fabric, space.Rails) {
		return nil
	}
	return s.optional(ctx, "latency and bandwidth by fabric and rail count", func(ctx context.Context) (err error) {
		record.Curves, err = s.bench.Curves(ctx)
		return err
	})
}

func (s *session) measureScaling(ctx context.Context, record *study.Study) error {
	record.Scaling = nil
	for _, nodes := range slices.Compact(slices.Sorted(slices.Values(s.request.Scale))) {
		measure := func(ctx context.Context, subset *workloads.Bench, tuned bool) (study.Measurement, error) {
			var changes space.Config
			if tuned {
				changes = record.Conclusion.Best
			}
			m, _, err := nodeRange{s, subset, 0, nodes}.Measure(ctx, loop.Request{Config: s.offer.Knobs.Resolve(changes), Effort: 1})
			return m, err
		}
		err := s.optional(ctx, fmt.Sprintf("the baseline and the finalist on %d nodes", nodes), func(ctx context.Context) error {
			point, err := s.bench.Scale(ctx, nodes, measure)
			if err == nil {
				record.Scaling = append(record.Scaling, point)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
