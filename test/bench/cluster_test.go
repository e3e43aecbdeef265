package bench

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"autotune/test/rig"
)

// clusterCost is what one size of cluster costs.
type clusterCost struct {
	nodes                     int
	check, clush, study       time.Duration
	controllerMB, idleAgentMB float64
	// ownAgentMB leaves out the pages of the binary, which are cache that the kernel can drop.
	ownAgentMB float64
}

// BenchmarkWholeCluster times `autotune check` beside clush, and runs a short study of all scopes, which must
// restore every node. The larger size also reports its cost per node over the smaller's: at most 1 is linear growth.
// BenchmarkSetNodes times the applying of a configuration at the same sizes.
func BenchmarkWholeCluster(b *testing.B) {
	var small clusterCost
	for _, nodes := range []int{13, 128} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			rig.Need(b, "clush")
			bed, c := rig.NewTestbed(b, nodes), clusterCost{nodes: nodes}
			rig.Binary(b)
			for b.Loop() {
				c.timeCheck(b, bed)
				c.runStudy(b, bed)
			}
			b.ReportMetric(c.check.Seconds(), "check-s")
			b.ReportMetric(c.check.Seconds()/c.clush.Seconds(), "check/clush")
			b.ReportMetric(c.study.Seconds(), "study-s")
			b.ReportMetric(c.controllerMB, "controller-MB")
			b.ReportMetric(c.idleAgentMB, "idle-agent-MB")
			b.ReportMetric(c.ownAgentMB, "idle-agent-own-MB")
			if small.nodes == 0 {
				small = c
				return
			}
			growth := float64(nodes) / float64(small.nodes)
			b.ReportMetric(c.check.Seconds()/small.check.Seconds()/growth, "check-growth")
			b.ReportMetric(c.clush.Seconds()/small.clush.Seconds()/growth, "clush-growth")
			b.ReportMetric(c.study.Seconds()/small.study.Seconds()/growth, "study-growth")
			b.ReportMetric(c.controllerMB/small.controllerMB/growth, "memory-growth")
		})
	}
}

func (c *clusterCost) hosts() string { return fmt.Sprintf("tb[1-%d]", c.nodes) }

// timeCheck takes the medians of interleaved runs.
func (c *clusterCost) timeCheck(b *testing.B, bed *rig.Testbed) {
	const rounds = 3
	timed := func(argv ...string) time.Duration {
		began := time.Now()
		rig.Must(b, bed.Command("tb0", argv...))
		return time.Since(began)
	}
	var checks, peers []time.Duration
	for range rounds {
		peers = append(peers, timed("clush", "-S", "-f", "64", "-w", c.hosts(), "true"))
		checks = append(checks, timed(rig.Binary(b), "check", "--hosts", c.hosts()))
	}
	slices.Sort(checks)
	slices.Sort(peers)
	c.check, c.clush = checks[rounds/2], peers[rounds/2]
}

// runStudy weighs the agents while they wait for the answer to the plan, and the controller throughout.
func (c *clusterCost) runStudy(b *testing.B, bed *rig.Testbed) {
	before := bed.State()
	cmd := bed.Command("tb0", rig.Binary(b), "--workload", "latency,storage", "--engine", "tcp", "--hosts", c.hosts(),
		"--scope", "all", "--trials", "10", "--set", "txqueuelen=10000", "--seed", "1", "--json")
	var stdout strings.Builder
	cmd.Stdout = &stdout
	answers, inErr := cmd.StdinPipe()
	stderr, outErr := cmd.StderrPipe()
	began := time.Now()
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		b.Fatal(err)
	}

	var progress strings.Builder
	for words := bufio.NewReader(stderr); ; {
		word, err := words.ReadString(' ')
		progress.WriteString(word)
		c.controllerMB = max(c.controllerMB, megabytes(memoryOf(cmd.Process.Pid).VmHWM))
		if err != nil {
			break
		}
		if word == "[y/N] " {
			paused := time.Now()
			c.weighAgents(bed)
			began = began.Add(time.Since(paused))
			_, _ = io.WriteString(answers, "y\n")
		}
	}
	err := cmd.Wait()
	c.study = time.Since(began)

	var result struct{ Hosts []string }
	if err := cmp.Or(err, json.Unmarshal([]byte(stdout.String()), &result)); err != nil || len(result.Hosts) != c.nodes || c.idleAgentMB == 0 {
		b.Fatalf("the study did not complete on %d nodes: %v\n%s", c.nodes, err, progress.String())
	}
	if bed.State() != before {
		b.Fatal("the nodes were not restored")
	}
	if testing.Verbose() {
		b.Log(progress.String())
	}
}

func (c *clusterCost) weighAgents(bed *rig.Testbed) {
	time.Sleep(3 * time.Second) // an agent that has only just answered is not idle yet
	for _, node := range []int{1, c.nodes / 2, c.nodes} {
		for pid, line := range bed.Processes(fmt.Sprint("tb", node)) {
			if strings.Contains(line, "__agent") {
				memory := memoryOf(pid)
				c.idleAgentMB, c.ownAgentMB = max(c.idleAgentMB, megabytes(memory.VmRSS)), max(c.ownAgentMB, megabytes(memory.RssAnon))
			}
		}
	}
}

// memoryOf is empty for a process that has ended.
func memoryOf(pid int) procfs.ProcStatus {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStatus{}
	}
	status, _ := process.NewStatus()
	return status
}

func megabytes(bytes uint64) float64 { return float64(bytes) / 1e6 }
