package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"autotune/internal/hostlist"
	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/knobs"
	"autotune/results"
)

var errDryRun = errors.New("dry run")

func newApplyCommand(a *app) *cobra.Command {
	var force, dryRun bool
	command := &cobra.Command{
		Use:   "apply [STUDY]",
		Short: "Set a study's node settings now, until a reboot or restore",
		Long: `Set a study's node settings on its own nodes, or with --hosts on their twins.
One node changes first, then batches, each tested against nodes not yet changed.
If a batch fails, every node goes back. Nodes that are down or busy are skipped and listed.
The settings last until a reboot or "autotune restore"; "autotune setup" makes them permanent.`,
		Example: `  autotune apply storage-20270104-091500 --hosts 'n[01-64]' --sudo`,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if a.yes && append(args, "")[0] == "" {
				return usage.Errorf("apply --yes needs the STUDY spelt out, since the latest may not be the one you mean; `autotune list` shows them")
			}
			return a.apply(command.Context(), args, force, dryRun)
		},
	}
	command.Flags().BoolVar(&force, "force", false, "apply a lab study, or one from other hardware")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "print the plan and change nothing")
	return command
}

func (a *app) apply(ctx context.Context, args []string, force, dryRun bool) (err error) {
	s, nodes, err := a.studyAndNodes(args)
	if err != nil {
		return err
	}
	if s.Site.Lab && !force {
		return usage.Errorf("study %s ran in the lab, which says nothing about real nodes; tune them with --hosts and --scope all, or pass --force", s.Name)
	}
	if !hasNodeSettings(s) {
		return a.printOutcome("", noNodeSettings(s), knobs.Outcome{})
	}
	nodes.SkipUnreachable = true
	cluster, err := a.connect(ctx, nodes)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	outcome, err := knobs.Apply(ctx, cluster, s, knobs.ApplyOptions{
		Force:    force,
		Confirm:  func(plan knobs.Plan) error { return a.confirmRollout(ctx, plan, dryRun) },
		Progress: func(line string) { fmt.Fprintln(a.stderr, line) },
	})
	if outcome.Skipped == nil {
		return err
	}
	for _, host := range nodes.Hosts {
		if !slices.Contains(cluster.Hosts(), host) {
			outcome.Skipped[host] = "it cannot be reached"
		}
	}
	outcome.Notes = append(cluster.Notes(), outcome.Notes...)
	// Left to itself, restore takes the latest study's hosts, which may be only some of these.
	if len(outcome.Changed) > 0 && cluster.Runner() != "local" {
		outcome.Notes = append(outcome.Notes, "To undo it, name the same nodes: autotune restore --hosts "+shellWord(hostlist.Fold(outcome.Changed)))
	}
	if errors.Is(err, errDryRun) {
		err = nil
	} else if err == nil && len(outcome.Changed) == 0 {
		err = errors.New("every node was skipped; try again when they are up and idle")
	}
	return errors.Join(err, a.printOutcome("Applied "+s.Name+" to", "No node was changed.", outcome))
}

func (a *app) confirmRollout(ctx context.Context, plan knobs.Plan, dryRun bool) error {
	if dryRun && !a.json {
		fmt.Fprint(a.stdout, plan.Text)
	} else {
		fmt.Fprint(a.stderr, plan.Text)
	}
	if dryRun {
		return errDryRun
	}
	for _, question := range plan.Questions {
		if err := a.confirm(ctx, question); err != nil {
			return err
		}
	}
	return nil
}

func hasNodeSettings(s *study.Study) bool {
	return s.Conclusion.Verdict == study.Improved && len(s.NodeSettings) > 0
}

func noNodeSettings(s *study.Study) string {
	return fmt.Sprintf("Study %s confirmed no gain from a node setting (its verdict is %s), so it asks for no change on the nodes.", s.Name, s.Conclusion.Verdict)
}

// studyAndNodes reads the study that args name, and returns the nodes that the flags name or else its own.
func (a *app) studyAndNodes(args []string) (*study.Study, study.Nodes, error) {
	s, dir, err := results.Find(a.dir, append(args, "")[0])
	if err != nil {
		return nil, study.Nodes{}, err
	}
	stored := s.Request.Nodes
	stored.Hosts, stored.Runner = s.Site.Hosts, s.Site.Runner
	if stored.Runner == "lab" || stored.Runner == "local" {
		stored.Hosts = nil
	}
	// An admin who applies a user's study must not run the programs that it names.
	if !isOwn(filepath.Join(dir, s.Name, "study.db")) {
		stored.RSH, stored.RemoteBinary, stored.RemoteDir, stored.Sudo = "", "", "", false
		s.Site.MPI = study.Library{}
	}
	nodes, err := a.nodesOr(stored)
	return s, nodes, err
}

func isOwn(path string) bool {
	var file syscall.Stat_t
	return syscall.Stat(path, &file) == nil && (int(file.Uid) == os.Getuid() || strconv.Itoa(int(file.Uid)) == os.Getenv("SUDO_UID"))
}

// printOutcome puts the changed hosts behind done, or says none.
func (a *app) printOutcome(done, none string, outcome knobs.Outcome) error {
	skipped := slices.Sorted(maps.Keys(outcome.Skipped))
	if a.json {
		type skip struct {
			Host   string `json:"host"`
			Reason string `json:"reason"`
		}
		skips := []skip{}
		for _, host := range skipped {
			skips = append(skips, skip{host, outcome.Skipped[host]})
		}
		return a.printJSON(struct {
			Format  int      `json:"format"`
			Changed []string `json:"changed"`
			Skipped []skip   `json:"skipped"`
			Notes   []string `json:"notes"`
		}{1, append([]string{}, outcome.Changed...), skips, append([]string{}, outcome.Notes...)})
	}
	if len(outcome.Changed) > 0 {
		none = done + " " + hostlist.Fold(outcome.Changed) + "."
	}
	_, err := fmt.Fprintln(a.stdout, none)
	for _, group := range hostlist.GroupBy(skipped, func(i int) string { return outcome.Skipped[skipped[i]] }) {
		fmt.Fprintf(a.stdout, "Skipped %s: %s.\n", hostlist.Fold(group.Hosts), group.Answer)
	}
	for _, note := range outcome.Notes {
		fmt.Fprintln(a.stdout, note)
	}
	return err
}
