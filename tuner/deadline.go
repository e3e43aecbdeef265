package tuner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"autotune/internal/study"
	"autotune/runners"
)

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
