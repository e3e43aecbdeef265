package slurm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"autotune/internal/study"
	"autotune/results"
	"autotune/test/rig"
)

func TestNodeScopeNeedsNodesOnWhichNoJobCanStart(t *testing.T) {
	t.Parallel()
	c := cluster{rig.NewTestbed(t, 2), rig.Binary(t)}
	c.StartSlurm()
	// With no answer to the plan, a run that gets as far as the question changes nothing.
	expect := func(want string) {
		t.Helper()
		got := rig.Run(t, c.head(c.binary, "--workload", "storage", "--scope", "node", "--hosts", "tb[1-2]"))
		if got.Status != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("want %q, got %s", want, got)
		}
	}
	expect("tb[1-2] (not allocated to us, reserved for us or drained)")

	other := c.submit(t, "sbatch", "--parsable", "--nodelist=tb1", "--wrap=touch started; sleep 300")
	eventually(t, "the other job starts", func() bool {
		_, err := os.Stat(filepath.Join(c.Dir, "started"))
		return err == nil
	})
	got := rig.Must(t, c.head(c.binary, "apply", c.storeJumbo(t), "--hosts", "tb[1-2]", "--force", "--dry-run"))
	if !strings.Contains(got.Stdout, "Skipped tb1: busy with a Slurm job") || !strings.Contains(got.Stdout, "Slurm may start a job on tb2 ") {
		t.Errorf("apply's plan: %s", got)
	}

	rig.Must(t, c.head("scontrol", "update", "NodeName=tb1", "State=DRAIN", "Reason=tuning"))
	rig.Must(t, c.head("scontrol", "create", "reservation", "Reservation=ours", "Nodes=tb2", "Users=root,nobody", "StartTime=now", "Duration=10"))
	expect("tb2 (reservation ours is open to others)")
	rig.Must(t, c.head("scontrol", "update", "Reservation=ours", "Users=root"))
	expect("jobs on tb1 (another job is running there);")

	rig.Must(t, c.head("scancel", other))
	c.awaitIdle(t)
	expect("not confirmed")
}

// hookUp installs the epilog and prolog as the docs say, and returns the file that stands in for syslog.
// The folders are mounted over on the nodes only.
func (c cluster) hookUp(t *testing.T, studyDir string) (log string) {
	t.Helper()
	log = filepath.Join(c.Dir, "syslog")
	const install = `mount -t tmpfs none /usr/local/bin; mount -t tmpfs none /etc/default
		ln -s "$0" /usr/local/bin/autotune
		printf '#!/bin/sh\ncat >>%s\n' "$1" >/usr/local/bin/logger; chmod +x /usr/local/bin/logger
		echo "AUTOTUNE_STUDY=$2" >/etc/default/autotune`
	for _, node := range []string{"tb1", "tb2"} {
		rig.Must(t, c.Command(node, "sh", "-ec", install, c.binary, log, studyDir))
	}
	const configure = `printf 'Epilog=%s/epilog.sh\nProlog=%s/prolog.sh\n' "$0" "$0" >>"$SLURM_CONF"; scontrol reconfigure`
	rig.Must(t, c.head("sh", "-ec", configure, rig.Path("contrib", "slurm")))
	return log
}

// storeJumbo returns the folder of a study that asks for an MTU of 9000.
func (c cluster) storeJumbo(t *testing.T) string {
	t.Helper()
	store, err := results.Create(c.Dir, &study.Study{
		Name: "jumbo", Conclusion: study.Conclusion{Verdict: study.Improved, Complete: true},
		NodeSettings: []study.NodeSetting{{Knob: "mtu", Mechanism: study.MTU, Device: "hs1", Value: "9000"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(c.Dir, "jumbo")
}

func TestEpilogRestoresAndPrologOnlyLogs(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	log, before := c.hookUp(t, c.storeJumbo(t)), c.State()

	// The job lasts until the test has seen that nothing but the epilog is left to restore the nodes.
	job := fmt.Sprintf("--wrap=%s %s; sleep 300", c.binary, endlessStudy)
	id := c.submit(t, "sbatch", "--parsable", "-N2", job)
	eventually(t, "autotune is frozen with a setting changed", func() bool {
		if c.State() == before {
			return false
		}
		if c.signalAutotune(syscall.SIGSTOP); c.State() != before {
			return true
		}
		c.signalAutotune(syscall.SIGCONT)
		return false
	})
	c.signalAutotune(syscall.SIGKILL)
	if c.State() == before {
		t.Fatal("the nodes came back without the epilog")
	}
	rig.Must(t, c.head("scancel", id))
	c.awaitIdle(t)

	if c.State() != before {
		t.Error("the epilog did not restore the nodes")
	}
	if logged, _ := os.ReadFile(log); !strings.Contains(string(logged), "before job "+id) || !strings.Contains(string(logged), "9000") {
		t.Errorf("the prolog logged %q; want the drift from MTU 9000", logged)
	}
	if states := rig.Must(t, c.head("sinfo", "-h", "-o", "%T")).Stdout; states != "idle\n" {
		t.Errorf("the nodes are %s", states)
	}
}

func (c cluster) signalAutotune(signal syscall.Signal) {
	for _, node := range []string{"tb1", "tb2"} {
		for pid, line := range c.Processes(node) {
			if program, _, _ := strings.Cut(line, " "); filepath.Base(program) == "autotune" {
				_ = syscall.Kill(pid, signal)
			}
		}
	}
}
