package main

import (
	"strings"

	"github.com/spf13/cobra"

	"autotune/internal/usage"
	"autotune/results"
)

func newSetupCommand(a *app) *cobra.Command {
	var options results.SetupOptions
	formats := strings.Join(results.SetupFormats(), ", ")
	cmd := &cobra.Command{
		Use:   "setup [STUDY] --format FORMAT --output DIR",
		Short: "Write a study's node settings as files that make them permanent",
		Long: `Write a study's node settings as files for the system that configures your nodes.
It changes no node. The files hold no node's address, so they can go into a boot image,
and they name any setting that their format cannot express.`,
		Example: "  autotune setup --format systemd --output node-setup",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if options.Format == "" || options.Output == "" {
				return usage.Errorf("setup needs --output DIR, and --format with one of %s", formats)
			}
			s, err := results.Read(a.dir, strings.Join(args, ""))
			if err != nil {
				return err
			}
			options.JSON = a.json
			return results.WriteSetup(a.stdout, s, options)
		},
	}
	cmd.Flags().StringVar(&options.Format, "format", "", "`FORMAT`: "+formats)
	cmd.Flags().StringVar(&options.Output, "output", "", "`DIR` to write the files in")
	cmd.Flags().BoolVar(&options.Force, "force", false, "accept a study that ran in the lab")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(results.SetupFormats(), cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.MarkFlagDirname("output")
	return cmd
}
