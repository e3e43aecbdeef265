package mpi

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"autotune/runners"
)

// Environment returns the NAME=VALUE words that the launcher needs in order to start ranks on the cluster.
// They are no part of a result. It may store a file on the nodes, so call it once.
func (l *Library) Environment(ctx context.Context, cluster *runners.Cluster) ([]string, error) {
	var env []string
	if l.name == intelMPI && l.launcher != nil && !l.usesSrun() {
		env = append(env, pathWith(filepath.Dir(l.launcher[0])))
	}
	// The launcher's own srun must share the nodes with the agents' steps.
	if cluster.Runner() == "slurm" {
		env = append(env, "SLURM_OVERLAP=1")
	}
	if cluster.RemoteShell() == nil {
		return env, nil
	}
	shell, err := oneWord(ctx, cluster, cluster.RemoteShell())
	return append(env, l.shellEnvironment(shell)...), err
}

// shellEnvironment also has every node started from here, since only this machine is sure to have the shell.
func (l *Library) shellEnvironment(shell string) []string {
	switch {
	case l.name == openMPI && l.major() < 5:
		return []string{mca("plm") + "=rsh", mca("plm_rsh_agent") + "=" + shell, mca("plm_rsh_no_tree_spawn") + "=1"}
	case l.name == openMPI:
		return []string{"PRTE_MCA_plm=ssh", "PRTE_MCA_plm_ssh_agent=" + shell, "PRTE_MCA_plm_ssh_no_tree_spawn=1"}
	case l.name == intelMPI:
		return []string{"I_MPI_HYDRA_BOOTSTRAP=rsh", "I_MPI_HYDRA_BOOTSTRAP_EXEC=" + shell, "I_MPI_HYDRA_BRANCH_COUNT=0"}
	}
	return []string{"HYDRA_LAUNCHER=rsh", "HYDRA_LAUNCHER_EXEC=" + shell}
}

// oneWord turns a command into a program, which is all that Hydra takes.
func oneWord(ctx context.Context, cluster *runners.Cluster, words []string) (string, error) {
	if cluster.Runner() == "lab" {
		return words[0], nil
	}
	script := "#!/bin/sh\nexec"
	for _, word := range append([]string{absolute(words[0])}, words[1:]...) {
		quoted, err := syntax.Quote(word, syntax.LangPOSIX)
		if err != nil {
			return "", err
		}
		script += " " + quoted
	}
	return cluster.Put(ctx, "remote-shell", []byte(script+` "$@"`+"\n"))
}

// Placement says where ranks go. They are numbered node by node.
type Placement struct {
	// Hosts is empty for this machine.
	Hosts []string
	PPN   int
	// Crowded says that a node has fewer processors, or a scheduler's slots, than ranks.
	Crowded bool
}

// Ranks returns the size of the job.
func (p Placement) Ranks() int { return max(1, len(p.Hosts)) * p.PPN }

// Command returns the launcher's command for a program, or nil for a library without a launcher.
func (l *Library) Command(p Placement, program ...string) []string {
	ranks, ppn := strconv.Itoa(p.Ranks()), strconv.Itoa(p.PPN)
	var options []string
	switch {
	case l.launcher == nil:
		return nil
	case l.usesSrun():
		options = []string{
			"--nodes=" + strconv.Itoa(max(1, len(p.Hosts))), "--ntasks=" + ranks, "--ntasks-per-node=" + ppn,
			"--distribution=block", "--overlap", "--export=ALL", "--kill-on-bad-exit=1",
		}
		if p.Hosts != nil {
			options = append(options, "--nodelist="+commas(p.Hosts))
		}
		if p.Crowded {
			options = append(options, "--overcommit")
		}
	case l.name == openMPI:
		hosts := p.Hosts
		if hosts == nil {
			hosts = []string{"localhost"}
		}
		options = []string{"-np", ranks, "-H", strings.Join(hosts, ":"+ppn+",") + ":" + ppn}
		if p.Crowded {
			options = append(options, "--oversubscribe", "--bind-to", "none", "--mca", "mpi_oversubscribe", "1")
		}
	case l.startedBy("mpirun_rsh"):
		options = []string{"-export-all", "-np", ranks}
		for _, host := range p.Hosts {
			options = append(options, slices.Repeat([]string{host}, p.PPN)...)
		}
		if p.Hosts == nil {
			options = append(options, slices.Repeat([]string{"localhost"}, p.PPN)...)
		}
	case p.Hosts == nil:
		options = []string{"-n", ranks}
	default:
		options = []string{"-hosts", commas(p.Hosts), "-ppn", ppn, "-n", ranks}
	}
	return slices.Concat(l.launcher, options, program)
}
