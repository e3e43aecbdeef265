package tuner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/knobs"
)

// chooseKnobs gathers the knobs of the engine, the knob file and the nodes, and keeps those that were asked for.
func (s *session) chooseKnobs(ctx context.Context, knobFile study.File) (err error) {
	var all space.Offer
	all.Add(s.subject.Offer())
	if knobFile.Path != "" {
		if s.file, err = knobs.ParseFile(knobFile, all.Knobs); err != nil {
			return err
		}
		all.Add(s.file.Offer())
	}
	if s.request.Scope != jobScope && !s.cluster.Loopback() {
		if s.node, err = knobs.OfferNode(ctx, s.cluster, s.inventory, s.subject.NodeOptions()); err != nil {
			return err
		}
		all.Add(s.node.Offer())
	}
	selection := space.Selection{Only: s.request.Only, Skip: s.request.Skip, Set: s.request.Set, NodeOnly: s.request.Scope == nodeScope}
	s.offer, err = all.Select(selection)
	if err != nil && s.request.Scope == jobScope && errors.Is(err, space.ErrUnknownKnob) {
		all.Add(space.Offer{Knobs: knobs.NodeReference()})
		if _, err = all.Select(selection); !errors.Is(err, space.ErrUnknownKnob) {
			return usage.Errorf("--only, --skip or --set names a node knob, and the scope is job; add --scope all")
		}
	}
	return err
}

// checkScope says so where the scope's knobs cannot be had, so that "keep" is not taken for a measured answer.
func (s *session) checkScope() error {
	if s.node != nil && len(s.node.Offer().Knobs) == 0 {
		const remedy = "`autotune knobs --scope all` gives each knob's reason"
		why := commonestReason(s.node.Offer().LeftOut)
		if s.request.Scope == nodeScope {
			return usage.Errorf("--scope node has no knob to tune: %s; %s", why, remedy)
		}
		s.note(fmt.Sprintf("No node knob can be tuned: %s; %s.", why, remedy))
	}
	if len(s.offer.Knobs) == 0 {
		s.note(fmt.Sprintf("There is no knob to tune, so only the current settings are measured: %s.", commonestReason(s.offer.LeftOut)))
	}
	return nil
}

func commonestReason(leftOut []space.LeftOut) (reason string) {
	counts := map[string]int{}
	for _, out := range leftOut {
		if counts[out.Reason]++; counts[out.Reason] > counts[reason] {
			reason = out.Reason
		}
	}
	return reason
}

func (s *session) changesNodes() bool {
	return slices.ContainsFunc(s.offer.Knobs, func(k space.Knob) bool { return k.Scope == space.Node })
}

func (s *session) searches(roles ...space.Name) bool {
	return slices.ContainsFunc(s.offer.Knobs.WithRole(roles...), func(k space.Knob) bool { return len(k.Values) > 1 })
}

// approve shows what would change on the nodes, and asks. In job scope it only warns of other users.
func (s *session) approve(ctx context.Context) error {
	if len(s.offer.Knobs) == 0 && s.bench == nil {
		return usage.Errorf("the command has no knob to tune; list its variables in a file for --knobs, " +
			"or name its MPI library with --mpi NAME:VERSION")
	}
	if err := s.checkScope(); err != nil || s.inLab() {
		return err
	}
	busy, err := knobs.Busy(ctx, s.cluster)
	if err != nil {
		return err
	}
	if !s.changesNodes() {
		if busy != "" {
			s.note(busy)
		}
		return nil
	}
	reservedUntil, err := knobs.Exclusive(ctx, s.cluster)
	if err != nil {
		return err
	}
	s.endBefore(reservedUntil)
	plan := s.node.Plan(s.offer.Knobs)
	s.Terminal.Note(plan.Text)
	if busy != "" {
		s.note(busy)
		plan.Questions = append(plan.Questions, "Change the nodes under those users' processes?")
	}
	for _, question := range plan.Questions {
		if err := s.Terminal.Confirm(ctx, question); err != nil {
			return err
		}
	}
	return nil
}
