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
		return fmt.Errorf("%w; node knobs need --scope all", err)
	}
	return err
}

func (s *session) changesNodes() bool {
	return slices.ContainsFunc(s.offer.Knobs, func(k space.Knob) bool { return k.Scope == space.Node })
}

func (s *session) searches(names ...space.Name) bool {
	return slices.ContainsFunc(s.offer.Knobs, func(k space.Knob) bool { return len(k.Values) > 1 && slices.Contains(names, k.Name) })
}

// approve shows what would change on the nodes, and asks. In job scope it only warns of other users.
func (s *session) approve(ctx context.Context) error {
	if len(s.offer.Knobs) == 0 && s.bench == nil {
		return usage.Errorf("the command has no knob to tune; list its variables in a file for --knobs, " +
			"or name its MPI library with --mpi NAME:VERSION")
	}
	if s.inLab() {
		return nil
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
	if err := s.cluster.Exclusive(ctx); err != nil {
		return err
	}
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
