package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// newManualCommand serves packaging/build, so that the man pages say what --help says.
func newManualCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "manual DIR",
		Short:  "Write the man pages into DIR",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o777); err != nil {
				return err
			}
			root := command.Root()
			root.DisableAutoGenTag = true
			escapeMarkdown(root)
			return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "autotune " + version(), Manual: "autotune"}, args[0])
		},
	}
}

// Cobra reads help texts as Markdown on the way to roff, and would drop these characters.
var markdownEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "_", `\_`)

func escapeMarkdown(command *cobra.Command) {
	command.Long = markdownEscapes.Replace(command.Long)
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) { flag.Usage = markdownEscapes.Replace(flag.Usage) })
	for _, child := range command.Commands() {
		escapeMarkdown(child)
	}
}
