package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/syntax"

	"autotune/internal/hostlist"
	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/knobs"
	"autotune/results"
	"autotune/tuner"
	"autotune/workloads"
)

// submission is a run that goes to Slurm's queue.
type submission struct {
	wanted bool
	nodes  int
	// jobArgs is the command line for the job. sbatchArgs is what autotune does not know.
	jobArgs, sbatchArgs []string
}

// startAndEnd is the time that a job needs beyond --budget.
const startAndEnd = 5 * time.Minute

// sbatchSwitches take no separate value, so the word after one is autotune's.
var sbatchSwitches = []string{
	"--contiguous", "--exclusive", "--hold", "-H", "--nice", "--no-kill", "-k", "--no-requeue", "--overcommit", "-O", "--parsable",
	"--quiet", "-Q", "--reboot", "--requeue", "--spread-job", "--test-only", "--use-min-nodes", "--verbose", "-v", "--wait", "-W",
}

func (s *submission) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&s.wanted, "submit", false, "submit this run to Slurm for whole nodes; options that autotune does not know go to sbatch")
	flags.IntVarP(&s.nodes, "nodes", "N", 0, "`N` nodes for --submit")
}

// take keeps sbatch's options from a command line that has --submit, and returns the rest.
func (s *submission) take(root *cobra.Command, args []string) []string {
	options, command := args, []string(nil)
	if dash := slices.Index(args, "--"); dash >= 0 {
		options, command = args[:dash], args[dash:]
	}
	if !slices.Contains(options, "--submit") && !slices.Contains(options, "--submit=true") {
		return args
	}
	// No program's name starts with a dash.
	if len(command) > 1 && strings.HasPrefix(command[1], "-") {
		options, command = slices.Concat(options, command[1:]), nil
	}
	target, _, err := root.Find(options)
	if err != nil {
		target = root
	}
	target.InitDefaultHelpFlag()

	var ours []string
	for len(options) > 0 {
		flag, size := nextOption(target, options)
		switch words := options[:size]; {
		case flag == nil && strings.HasPrefix(words[0], "-"):
			s.sbatchArgs = append(s.sbatchArgs, words...)
		case flag != nil && slices.Contains([]string{"submit", "nodes", "dry-run"}, flag.Name):
			ours = append(ours, words...)
		default:
			ours, s.jobArgs = append(ours, words...), append(s.jobArgs, words...)
		}
		options = options[size:]
	}
	s.jobArgs = append(s.jobArgs, command...)
	return append(ours, command...)
}

// nextOption returns the flag, if it is ours, that words start with, and the number of words that belong to it.
func nextOption(command *cobra.Command, words []string) (flag *pflag.Flag, size int) {
	word := words[0]
	name, _, hasValue := strings.Cut(word, "=")
	switch {
	case strings.HasPrefix(word, "--"):
		flag = command.Flag(name[2:])
	case len(word) > 1 && word[0] == '-':
		if flag = command.LocalFlags().ShorthandLookup(word[1:2]); flag == nil {
			flag = command.InheritedFlags().ShorthandLookup(word[1:2])
		}
		hasValue = len(word) > 2
	default:
		return nil, 1
	}
	switch {
	case hasValue || len(words) == 1:
	case flag != nil && flag.NoOptDefVal == "":
		return flag, 2
	case flag == nil && !slices.Contains(sbatchSwitches, word) && !strings.HasPrefix(words[1], "-"):
		return nil, 2
	}
	return flag, 1
}

// asked reports whether the run is for submit, and not to be done here.
func (s *submission) asked() bool { return s.wanted || s.nodes != 0 }

// submit queues the command line that was typed. request is what it asks for.
func (a *app) submit(ctx context.Context, request study.Request, dryRun bool) error {
	options, err := a.sbatchOptions(request, dryRun)
	if err != nil {
		return err
	}
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	if !dryRun {
		if err := prebuild(ctx, request); err != nil {
			return err
		}
		if _, err := exec.LookPath("sbatch"); err != nil {
			return usage.Errorf("--submit needs Slurm's sbatch, which is not on PATH; run it on a login node, or name the nodes with --hosts")
		}
		if binary, err = keepCopy(binary, a.dir); err != nil {
			return usage.Errorf("cannot keep a copy of autotune for the job: %w; name a folder that the nodes share with --dir", err)
		}
	}
	job, err := shellWords(append([]string{binary}, a.submission.jobArgs...))
	if err != nil {
		return err
	}
	options = append(options, "--wrap=exec "+job)
	if dryRun {
		line, err := shellWords(options)
		fmt.Fprintln(a.stdout, "sbatch", line)
		return err
	}
	sbatch := exec.CommandContext(ctx, "sbatch", options...)
	sbatch.Stdout, sbatch.Stderr = a.stdout, a.stderr
	if err := sbatch.Run(); err != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("`sbatch %s` ended with %w", strings.Join(options[:len(options)-1], " "), err))
	}
	return nil
}

// submitResume only reads the study, since the job may start at once and must find it unlocked.
func (a *app) submitResume(ctx context.Context, name string, budget time.Duration) error {
	stored, err := results.Read(a.dir, name)
	if err != nil {
		return err
	}
	if name == "" { // another may be the latest by the time the job starts
		a.submission.jobArgs = append(a.submission.jobArgs, stored.Name)
	}
	stored.Request.Budget = cmp.Or(budget, stored.Request.Budget)
	return a.submit(ctx, stored.Request, false)
}

// sbatchOptions puts the user's last, so that they win.
func (a *app) sbatchOptions(request study.Request, dryRun bool) ([]string, error) {
	s := a.submission
	switch {
	case !s.wanted:
		return nil, usage.Errorf("--nodes is for --submit; add that, or name the nodes with --hosts")
	case s.nodes < 1 || s.nodes > hostlist.MaxHosts:
		return nil, usage.Errorf("--submit needs --nodes N, from 1 to %d", hostlist.MaxHosts)
	case a.hosts != "" || a.hostfile != "":
		return nil, usage.Errorf("with --submit, Slurm chooses the nodes; to name them, use its --nodelist")
	case slices.Contains([]string{"node", "all"}, strings.ToLower(request.Scope)) && !a.yes && !dryRun:
		return nil, usage.Errorf("a batch job cannot ask before it changes node settings; add --yes")
	}
	options := []string{"--job-name=autotune", "--exclusive", "--export=ALL", "--nodes=" + strconv.Itoa(s.nodes)}
	if request.PPN > 0 {
		options = append(options, "--ntasks-per-node="+strconv.Itoa(request.PPN))
	}
	if request.Budget > 0 {
		options = append(options, fmt.Sprintf("--time=%.0f", math.Ceil((request.Budget+startAndEnd).Minutes())))
	}
	return append(options, s.sbatchArgs...), nil
}

// prebuild finds mistakes before the wait in the queue, and compiles here since compute nodes may not be able to.
func prebuild(ctx context.Context, request study.Request) error {
	if err := tuner.Check(request); err != nil {
		return err
	}
	if len(request.Workloads) == 0 || request.Engine == "tcp" || request.Engine == "verbs" {
		return nil
	}
	if err := workloads.PrepareMPI(ctx, request); request.Engine == "mpi" || !errors.Is(err, knobs.ErrNoMPI) {
		return err
	}
	return nil
}

// keepCopy puts the binary where the job will find it: the original may be local to this machine, or gone by then.
func keepCopy(binary, dir string) (string, error) {
	content, err := os.ReadFile(binary)
	if err != nil {
		return "", err
	}
	path, err := filepath.Abs(filepath.Join(dir, ".jobs", fmt.Sprintf("autotune-%.8x", sha256.Sum256(content))))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	// Replacing a good copy would kill a job that runs it over NFS.
	if kept, _ := os.ReadFile(path); !bytes.Equal(kept, content) || !isOwn(path) {
		if err := renameio.WriteFile(path, content, 0o755); err != nil {
			return "", err
		}
	}
	if unix.Access(path, unix.X_OK) != nil {
		return binary, os.Remove(path) // the folder is mounted noexec
	}
	return path, nil
}

func shellWords(words []string) (string, error) {
	quoted := make([]string, len(words))
	for i, word := range words {
		var err error
		if quoted[i], err = syntax.Quote(word, syntax.LangPOSIX); err != nil {
			return "", usage.Errorf("%q cannot be written into a job script; put that command in a script of its own", word)
		}
	}
	return strings.Join(quoted, " "), nil
}
