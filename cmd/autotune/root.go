package main

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"autotune/internal/usage"
)

func newRootCommand(a *app) *cobra.Command {
	root := newTuneCommand(a)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(explainFlagError)
	root.PersistentFlags().SortFlags = false
	a.addFlags(root.PersistentFlags())
	for _, command := range []*cobra.Command{
		newCheckCommand(a), newKnobsCommand(a), newWorkloadsCommand(a), newProfileCommand(a), newResumeCommand(a),
		newListCommand(a), newShowCommand(a), newReportCommand(a), newCompareCommand(a), newEnvCommand(a),
		newSetupCommand(a), newApplyCommand(a), newVerifyCommand(a), newRestoreCommand(a),
		newVersionCommand(a), newManualCommand(a),
	} {
		if command.Args != nil {
			command.Args = explainArgs(command.Args)
		}
		root.AddCommand(command)
	}
	addVersionFlag(root)
	addCompletionCommand(root)
	addCompletions(a, root)
	return root
}

func explainArgs(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		err := check(command, args)
		if err != nil && !usage.Is(err) {
			return usage.Errorf("%w; the form is: %s", err, command.UseLine())
		}
		return err
	}
}

func explainFlagError(command *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var known []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
		return usage.Errorf("%w; %s", err, usage.Suggest("--"+unknown.GetSpecifiedName(), known))
	}
	return usage.Errorf("%w; see `%s --help`", err, command.CommandPath())
}
