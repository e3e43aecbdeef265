package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"autotune/internal/hostlist"
	"autotune/knobs"
)

func newRestoreCommand(a *app) *cobra.Command {
	var interruptedOnly bool
	command := &cobra.Command{
		Use:   "restore",
		Short: "Undo apply, or an interrupted run",
		Long: `Put back the node settings that apply or an interrupted run changed.
Each node keeps its own journal, so no study is needed. The nodes are those of --hosts,
else the allocation's, else the latest study's, else this machine.
A value that someone else has changed since is reported and left alone.`,
		Example: `  autotune restore --hosts 'n[01-64]' --sudo
  autotune restore --runner local --interrupted    # in a Slurm epilog`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.restore(command.Context(), interruptedOnly) },
	}
	command.Flags().BoolVar(&interruptedOnly, "interrupted", false, "undo only an interrupted run, and keep what apply set")
	return command
}

func (a *app) restore(ctx context.Context, interruptedOnly bool) (err error) {
	nodes, err := a.nodes()
	if err != nil {
		return err
	}
	// With --runner local the results folder is not touched: it may be on a file system that is cut off.
	if nodes.Runner != "local" {
		if s, stored, err := a.studyAndNodes(nil); err == nil && !s.Site.Lab {
			nodes = stored
		}
	}
	// One node that is down must not keep the others from being restored.
	nodes.SkipUnreachable = true
	cluster, err := a.connect(ctx, nodes)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	outcome, err := knobs.Restore(ctx, cluster, interruptedOnly)
	none := "Nothing needed restoring on " + hostlist.Fold(cluster.Hosts()) + "."
	if err != nil {
		none = "No node was restored."
	}
	if len(cluster.Hosts()) < len(nodes.Hosts) && !a.reach.SkipUnreachable {
		err = errors.Join(err, errors.New("not every node could be reached; run restore again when they are up, unless they have rebooted"))
	}
	outcome.Notes = append(cluster.Notes(), outcome.Notes...)
	return errors.Join(err, a.printOutcome("Restored", none, outcome))
}
