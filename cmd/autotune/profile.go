package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"autotune/internal/usage"
	"autotune/runners"
	"autotune/workloads"
)

func newProfileCommand(a *app) *cobra.Command {
	var options workloads.ProfileOptions
	var launcher string
	cmd := &cobra.Command{
		Use:   "profile --output FILE -- COMMAND...",
		Short: "Record an MPI program as a workload file, and tell whether the fabric or the code limits it",
		Long: `Run an MPI program once, and write its messages and collectives as a workload file.
A long job can then be tuned through a stand-in that takes under a second.

It also shows the share of time in MPI, the most that tuning could gain, and the program's
rate beside what the same pattern reaches here. The program's own output goes to stderr.`,
		Example: "  autotune profile --hosts 'n[1-2]' --output app.yaml -- mpirun -H n1,n2 ./app",
		RunE: func(cmd *cobra.Command, argv []string) error {
			if options.File == "" || len(argv) == 0 || cmd.ArgsLenAtDash() > 0 {
				return usage.Errorf("profile needs a file and a command: autotune profile --output app.yaml -- mpirun ... ./app")
			}
			if _, err := exec.LookPath(argv[0]); err != nil {
				return usage.Errorf("cannot run the command: %w; load its module, or give its full path", err)
			}
			options.Request.Command.Argv = argv
			if launcher != "" {
				options.Request.Launchers = []string{launcher}
			}
			return a.profile(cmd.Context(), options)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&options.File, "output", "", "the workload `FILE` to write")
	flags.StringVar(&launcher, "mpirun", "", "the launcher `COMMAND` of the program's MPI (default: the one in the command)")
	flags.StringVar(&options.Request.Compiler, "mpicc", "", "`PATH` of that library's mpicc (default: the one beside the launcher)")
	flags.StringVar(&options.Request.Library, "mpi", "", "`NAME:VERSION` of a library that the program bundles")
	return cmd
}

func (a *app) profile(ctx context.Context, options workloads.ProfileOptions) error {
	nodes, err := a.nodes()
	if err != nil {
		return err
	}
	if options.Cluster, err = a.connect(ctx, nodes); err != nil {
		return err
	}
	defer options.Cluster.Close()
	options.Request.Nodes, options.Output = nodes, a.stderr
	options.Notify = func(text string) { fmt.Fprintln(a.stderr, text) }
	options.Connect = func(ctx context.Context, hosts []string) (*runners.Cluster, error) {
		nodes.Runner, nodes.Hosts = "ssh", hosts
		return a.connect(ctx, nodes)
	}
	// The command runs in a session of its own, which has no terminal.
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		options.Input = os.Stdin
	}
	answer, err := workloads.Profile(ctx, options)
	if err != nil {
		return err
	}
	if !a.json {
		return answer.WriteText(a.stdout)
	}
	return a.printJSON(answer)
}
