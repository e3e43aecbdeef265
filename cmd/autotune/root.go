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
		if check := command.Args; check != nil {
			command.Args = func(command *cobra.Command, args []string) error {
				if err := check(command, args); err != nil && !usage.Is(err) {
					return usage.Errorf("%w; the form is: %s", err, command.UseLine())
				} else if err != nil {
					return err
				}
				return nil
			}
		}
		root.AddCommand(command)
	}
	addCompletions(a, root)
	return root
}

func explainFlagError(command *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var known []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
		return usage.Errorf("%w; %s", err, usage.Suggest("--"+unknown.GetSpecifiedName(), known))
	}
	return usage.Errorf("%w; see `%s --help`", err, command.CommandPath())
}
