package rig

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// Testbed is a cluster of namespaces with real sshd: the head node tb0, and tb1 to tbN.
type Testbed struct {
	// Dir is the working folder of its commands, which all nodes share.
	Dir  string
	name string
	tb   testing.TB
}

var testbeds atomic.Int32

// NewTestbed starts a cluster that lasts until the test ends.
func NewTestbed(tb testing.TB, nodes int) *Testbed {
	tb.Helper()
	Slow(tb)
	NeedRoot(tb)
	Need(tb, "ip", "tc", "ethtool", "ssh", "/usr/sbin/sshd")
	b := &Testbed{Dir: tb.TempDir(), name: fmt.Sprintf("t%d-%d", os.Getpid(), testbeds.Add(1)), tb: tb}
	tb.Cleanup(func() { Must(tb, b.script("down")) })
	Must(tb, b.script("up", strconv.Itoa(nodes)))
	return b
}

func (b *Testbed) script(args ...string) *exec.Cmd {
	cmd := exec.Command(Path("test", "rig", "testbed"), args...)
	cmd.Dir, cmd.Env = b.Dir, append(os.Environ(), "TESTBED="+b.name)
	return cmd
}

// StartSlurm starts Slurm on the cluster.
func (b *Testbed) StartSlurm() {
	b.tb.Helper()
	Need(b.tb, "slurmctld", "slurmd", "munged", "srun")
	Must(b.tb, b.script("slurm"))
}

// Command prepares a command for a node. Its process is the command's own, so it can be signalled.
func (b *Testbed) Command(node string, argv ...string) *exec.Cmd {
	return b.script(append([]string{"run", node}, argv...)...)
}

// State lists every node's tunable settings.
func (b *Testbed) State() string {
	b.tb.Helper()
	return Must(b.tb, b.script("state")).Stdout
}

// Namespace returns the name of the network namespace of a node, or of "switch".
func (b *Testbed) Namespace(node string) string { return b.name + "-" + node }

// Processes returns the command line of each live process on a node, by process ID, but for sshd's own.
func (b *Testbed) Processes(node string) map[int]string {
	b.tb.Helper()
	processes := map[int]string{}
	for _, word := range strings.Fields(Must(b.tb, exec.Command("ip", "netns", "pids", b.Namespace(node))).Stdout) {
		pid, _ := strconv.Atoi(word)
		line, _ := os.ReadFile("/proc/" + word + "/cmdline")
		if len(line) > 0 && !strings.HasPrefix(string(line), "sshd:") {
			processes[pid] = strings.ReplaceAll(string(line), "\x00", " ")
		}
	}
	return processes
}
