package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"autotune/internal/hostlist"
	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/runners"
)

// errStatus3 ends the program with status 3 and no further message: the command has printed what it found.
var errStatus3 = errors.New("problems found")

// app holds the streams and the flags that all commands share.
type app struct {
	stdin          *bufio.Reader
	stdout, stderr io.Writer

	dir       string
	json, yes bool

	hosts, hostfile string
	reach           study.Nodes
	// slots is the ranks per node that the host file or the allocation gives, once nodes has run.
	slots int

	submission submission
}

var runnerNames = []string{"auto", "local", "lab", "ssh", "slurm"}

func (a *app) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.hosts, "hosts", "", "`NODES` to use, such as 'n[01-08,12]' (default: the scheduler's allocation)")
	flags.StringVar(&a.hostfile, "hostfile", "", "`FILE` of nodes, in Open MPI, Hydra or plain style")
	flags.StringVar(&a.reach.Runner, "runner", "auto", "`HOW` to reach the nodes: "+strings.Join(runnerNames, ", "))
	flags.StringVar(&a.reach.RSH, "rsh", "", "`PROGRAM` to use in place of ssh; it is called as PROGRAM HOST COMMAND")
	flags.StringVar(&a.reach.RemoteDir, "remote-dir", "", "`DIR` on the nodes for a copy of autotune, where they lack this build")
	flags.StringVar(&a.reach.RemoteBinary, "remote-binary", "", "`PATH` of an installed autotune on the nodes; nothing is sent")
	flags.BoolVar(&a.reach.Sudo, "sudo", false, "run as root on the nodes, through sudo")
	flags.BoolVar(&a.reach.SkipUnreachable, "skip-unreachable", false, "go on without the nodes that cannot be reached")
	flags.StringSliceVar(&a.reach.Devices, "devices", nil, "`HOST=DEV,...` to use, in place of discovery")
	flags.StringVar(&a.dir, "dir", "autotune-results", "`DIR` that holds the studies")
	flags.BoolVar(&a.json, "json", false, "print the result as JSON")
	flags.BoolVarP(&a.yes, "yes", "y", false, "change the nodes without asking")
}

// nodes returns the nodes that the flags or the scheduler name. Where neither does, its Runner is empty.
func (a *app) nodes() (study.Nodes, error) {
	nodes := a.reach
	nodes.Runner = strings.ToLower(nodes.Runner)
	if !slices.Contains(runnerNames, nodes.Runner) {
		return nodes, usage.Errorf("unknown --runner %q; %s", nodes.Runner, usage.Suggest(nodes.Runner, runnerNames))
	}
	var err error
	switch {
	case a.hosts != "" && a.hostfile != "":
		return nodes, usage.Errorf("--hosts and --hostfile both name the nodes; keep one")
	case a.hosts != "":
		nodes.Hosts, err = hostlist.Expand(a.hosts)
	case a.hostfile != "":
		nodes.Hosts, a.slots, err = hostlist.ReadFile(a.hostfile)
	}
	if err != nil {
		return nodes, err
	}
	if nodes.Runner == "local" || nodes.Runner == "lab" {
		if len(nodes.Hosts) > 0 {
			return nodes, usage.Errorf("--runner %s stays on this machine; remove it, or remove the hosts", nodes.Runner)
		}
		return nodes, nil
	}
	return a.withAllocation(nodes)
}

func (a *app) withAllocation(nodes study.Nodes) (study.Nodes, error) {
	allocation, allocated, err := runners.Allocation()
	if err != nil {
		return nodes, err
	}
	if allocated && len(nodes.Hosts) == 0 {
		nodes.Hosts = allocation.Hosts
	}
	inside := allocated && !slices.ContainsFunc(nodes.Hosts, func(host string) bool { return !slices.Contains(allocation.Hosts, host) })
	if inside && a.slots == 0 {
		a.slots = allocation.PPN
	}
	switch {
	case nodes.Runner != "auto":
	case len(nodes.Hosts) == 0:
		nodes.Runner = ""
	case inside && allocation.Scheduler == "slurm" && nodes.RSH == "":
		nodes.Runner = "slurm"
	default:
		nodes.Runner = "ssh"
	}
	return nodes, nil
}

// nodesOr is nodes for a command about a study: what the flags leave open is as the study had it.
func (a *app) nodesOr(stored study.Nodes) (study.Nodes, error) {
	nodes, err := a.nodes()
	if len(nodes.Hosts) == 0 && nodes.Runner != "local" && nodes.Runner != "lab" {
		nodes.Hosts, nodes.Runner = stored.Hosts, cmp.Or(nodes.Runner, stored.Runner)
	}
	nodes.RSH = cmp.Or(nodes.RSH, stored.RSH)
	nodes.RemoteDir = cmp.Or(nodes.RemoteDir, stored.RemoteDir)
	nodes.RemoteBinary = cmp.Or(nodes.RemoteBinary, stored.RemoteBinary)
	nodes.Sudo = nodes.Sudo || stored.Sudo
	if len(nodes.Devices) == 0 && slices.Equal(nodes.Hosts, stored.Hosts) {
		nodes.Devices = stored.Devices
	}
	return nodes, err
}

// connect starts an agent on each node, or on this machine if none is named.
func (a *app) connect(ctx context.Context, nodes study.Nodes) (*runners.Cluster, error) {
	return runners.Open(ctx, runners.Options{
		Runner: cmp.Or(nodes.Runner, "local"), Hosts: nodes.Hosts, RSH: nodes.RSH, RemoteDir: nodes.RemoteDir,
		RemoteBinary: nodes.RemoteBinary, Sudo: nodes.Sudo, SkipUnreachable: nodes.SkipUnreachable,
	})
}

// confirm asks a question on the terminal. Anything but yes is an error, and --yes answers for the user.
func (a *app) confirm(ctx context.Context, question string) error {
	if a.yes {
		return nil
	}
	fmt.Fprintf(a.stderr, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		line, _ := a.stdin.ReadString('\n') // no input is no consent
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
		fmt.Fprintln(a.stderr)
		return usage.Errorf("not confirmed, so nothing was changed; answer y, or pass --yes")
	}
}
