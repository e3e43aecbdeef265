package tuner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"autotune/internal/hostlist"
	"autotune/internal/inventory"
	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/knobs"
	"autotune/runners"
	"autotune/workloads"
)

// session is one sitting of a study, with its nodes connected and its knobs chosen.
type session struct {
	Options
	request study.Request
	// deadline is zero if there is none.
	started, deadline time.Time

	cluster   *runners.Cluster
	inventory *inventory.Inventory
	findings  []inventory.Finding
	subject   subject
	// bench is nil for a command, and node where no node knob is on offer.
	bench *workloads.Bench
	node  *knobs.NodeKnobs
	file  knobs.File
	offer space.Offer
	// notes are the session's own for the result. closers run last to first.
	notes   []string
	closers []func() error
}

func open(ctx context.Context, request study.Request, o Options) (_ *session, err error) {
	s := &session{Options: o, request: request, started: time.Now()}
	if err := s.limitTime(); err != nil {
		return nil, err
	}
	in, err := prepare(&s.request)
	if err != nil {
		return nil, err
	}
	if hosts := s.request.Nodes.Hosts; len(hosts) > 0 {
		o.Terminal.Note("Connecting to " + hostlist.Fold(hosts) + ".")
	}
	if s.cluster, err = o.Connect(ctx, s.request.Nodes); err != nil {
		return nil, err
	}
	s.closers = append(s.closers, s.cluster.Close)
	defer func() {
		if err != nil {
			err = errors.Join(err, s.close())
		}
	}()
	if err := s.checkNodeCounts(); err != nil {
		return nil, err
	}
	if err := s.survey(ctx); err != nil {
		return nil, err
	}
	if err := s.openSubject(ctx, in.workloads); err != nil {
		return nil, err
	}
	if err := s.chooseKnobs(ctx, in.knobFile); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *session) close() error {
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}

func (s *session) inLab() bool { return s.cluster.Runner() == "lab" }

// note tells the person now, and keeps the sentence for the result.
func (s *session) note(text string) {
	s.Terminal.Note(text)
	s.notes = append(s.notes, text)
}

func (s *session) checkNodeCounts() error {
	nodes := len(s.cluster.Nodes())
	if s.request.GroupSize > nodes {
		return usage.Errorf("--group-size %d is more than the %d nodes; lower it", s.request.GroupSize, nodes)
	}
	if i := slices.IndexFunc(s.request.Scale, func(n int) bool { return n > nodes }); i >= 0 {
		return usage.Errorf("--scale %d is more than the %d nodes; lower it, or name more nodes", s.request.Scale[i], nodes)
	}
	return nil
}

// survey learns what the nodes have, and stops only for what blocks measuring.
func (s *session) survey(ctx context.Context) (err error) {
	for _, note := range s.cluster.Notes() {
		s.note(note)
	}
	if s.inventory, err = knobs.Survey(ctx, s.cluster, s.request.Nodes.Devices); err != nil {
		return err
	}
	if err := s.found(knobs.Check(s.inventory)); err != nil || len(s.inventory.Nodes) == 1 {
		return err
	}
	s.Terminal.Note("Testing the links of " + hostlist.Fold(s.cluster.Hosts()) + ".")
	links, err := workloads.Rank(ctx, s.cluster, s.inventory)
	if err != nil {
		return err
	}
	return s.found(links)
}

func (s *session) found(findings []inventory.Finding) error {
	s.findings = append(s.findings, findings...)
	var blocking, others strings.Builder
	inventory.WriteFindings(&blocking, slices.DeleteFunc(slices.Clone(findings), func(f inventory.Finding) bool { return !f.Blocks }))
	inventory.WriteFindings(&others, slices.DeleteFunc(slices.Clone(findings), func(f inventory.Finding) bool {
		return f.Blocks || f.Severity == inventory.Info
	}))
	if others.Len() > 0 {
		s.Terminal.Note(others.String())
	}
	if blocking.Len() > 0 {
		return fmt.Errorf("nothing can be measured on these nodes yet:\n%s", strings.TrimSpace(blocking.String()))
	}
	return nil
}

func (s *session) openSubject(ctx context.Context, loads []workloads.Workload) (err error) {
	if len(s.request.Command.Argv) > 0 {
		command, err := workloads.OpenCommand(ctx, s.cluster, s.inventory, s.request)
		s.subject = commandSubject{command}
		return err
	}
	s.bench, err = workloads.Open(ctx, workloads.Options{
		Cluster: s.cluster, Inventory: s.inventory, Workloads: loads, Request: s.request, Notify: s.Terminal.Note})
	if err != nil {
		return err
	}
	s.subject, s.closers = s.bench, append(s.closers, s.bench.Close)
	return nil
}

func (s *session) newStudy() *study.Study {
	objective := study.Communication
	if s.request.Command.Metric != "" {
		objective = study.Metric
	} else if s.bench == nil {
		objective = study.WallTime
	}
	return &study.Study{Request: s.request, Objective: objective, Engine: s.subject.Engine(), Site: s.site(nil), Offer: s.offer}
}

func (s *session) site(finalist space.Config) study.Site {
	return study.Site{Runner: s.cluster.Runner(), Lab: s.inLab(), Hosts: s.cluster.Hosts(), PPN: max(1, s.request.PPN),
		Inventory: *s.inventory, MPI: s.subject.Job(finalist, nil).MPI, Version: s.Version}
}

// continues refuses to add trials to a study whose earlier ones they could not be compared with.
func (s *session) continues(stored *study.Study) error {
	var differences []string
	if !inventory.SameHardware(&stored.Site.Inventory, s.inventory) {
		for _, d := range inventory.Differences(&stored.Site.Inventory, s.inventory) {
			differences = append(differences, d.String())
		}
	}
	differ := func(what, was, now string) {
		if was != now {
			differences = append(differences, fmt.Sprintf("%s: was %s, now %s", what, was, now))
		}
	}
	was, now := stored.Site.MPI, s.subject.Job(s.offer.Knobs.Resolve(stored.Conclusion.Best), nil).MPI
	differ("lab", fmt.Sprint(stored.Site.Lab), fmt.Sprint(s.inLab()))
	differ("engine", stored.Engine, s.subject.Engine())
	differ("MPI", fmt.Sprintf("%q", was.Name+" "+was.Version), fmt.Sprintf("%q", now.Name+" "+now.Version))
	for _, k := range s.offer.Knobs {
		if old, found := stored.Offer.Knobs.Find(k.Name); found {
			differ("the current "+string(k.Name), string(old.Default), string(k.Default))
		}
	}
	if len(differences) > 0 {
		return usage.Errorf("study %s was measured under other conditions (%s); put those back, or start a new study",
			stored.Name, strings.Join(differences, "; "))
	}
	return nil
}
