package nodes

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"autotune/test/rig"
)

var (
	faultCount = flag.Int("faults", len(faults), "number of faults to inject; the kinds take turns")
	faultSeed  = flag.Uint64("fault-seed", 1, "seed of the moments and the victims")
	faultBeds  = flag.Int("fault-testbeds", 3, "number of testbeds to spread the faults over")
	faultNodes = flag.Int("fault-nodes", 2, "number of nodes in each testbed")
)

// trouble is one run that meets one fault.
type trouble struct {
	*cluster
	*run
	before string
	// node is the victim, where the fault needs one.
	node int
}

func (x trouble) host() string { return x.hosts[x.node] }

func (x trouble) awaitState() {
	x.t.Helper()
	x.await("the nodes did not come back", func() []string { return x.drift(x.before) })
}

// awaitEnd lets a lasting fault act for as long as the run may take to meet it, then interrupts the run.
func (x trouble) awaitEnd() {
	select {
	case <-x.ended:
	case <-time.After(2 * time.Second):
		signal(syscall.SIGINT, x.Process.Pid)
	}
	x.await("the run did not end", x.running)
}

func signalController(s syscall.Signal) func(trouble) {
	return func(x trouble) { signal(s, x.Process.Pid) }
}

func fill(x trouble, node, folder string) {
	x.sh(node, fmt.Sprintf("mount -o remount,size=16m %s; cat /dev/zero >%[1]s/filler || true", folder))
	x.awaitEnd()
	x.awaitState()
	x.sh(node, "rm "+folder+"/filler")
}

// whileRenamed swaps the names of the victim's two fast interfaces until the run, and all that it started, has ended.
func whileRenamed(x trouble, end func()) {
	const swap = `for d in hs0 hs1; do ip link set $d down; done
		ip link set hs0 name spare; ip link set hs1 name hs0; ip link set spare name hs1
		for d in hs0 hs1; do ip link set $d up; done`
	x.sh(x.host(), swap)
	end()
	x.await("processes are left", x.leftovers)
	x.sh(x.host(), swap)
}

var faults = []struct {
	name   string
	inject func(trouble)
}{
	{"SIGINT", signalController(syscall.SIGINT)},
	{"SIGTERM", signalController(syscall.SIGTERM)},
	{"SIGHUP", signalController(syscall.SIGHUP)},
	{"SIGKILL", signalController(syscall.SIGKILL)},
	{"SIGSTOP and a late SIGCONT", func(x trouble) {
		signal(syscall.SIGSTOP, x.Process.Pid)
		x.awaitState()
		shown := x.shownTrials()
		signal(syscall.SIGCONT, x.Process.Pid)
		x.awaitEnd()
		// Only a trial that had passed its last check before the stop may still be recorded.
		if now := x.shownTrials(); shown > 0 && now > shown+1 {
			x.t.Errorf("%d trials were recorded after the lease had lapsed", now-shown)
		}
	}},
	{"SIGKILL of an agent", func(x trouble) {
		agents, _ := x.agents(x.host())
		signal(syscall.SIGKILL, agents...)
		x.awaitEnd()
	}},
	{"cut management link", func(x trouble) {
		port := fmt.Sprintf("eth0-%d", x.node+1)
		x.onSwitch(port, "down")
		x.awaitState()
		x.onSwitch(port, "up")
		x.awaitEnd()
	}},
	{"write refused on one node", func(x trouble) {
		x.sh(x.host(), "mount --bind -o ro /proc/sys/net/ipv4 /proc/sys/net/ipv4")
		x.awaitEnd()
		x.sh(x.host(), "umount /proc/sys/net/ipv4")
		// A node that refuses every write refuses the restore too. That must be said, and the next one must work.
		if x.drift(x.before) != nil {
			if !strings.Contains(x.output(), "fix it with: echo") {
				x.t.Errorf("a failed restore was not reported:\n%s", x.output())
			}
			x.expect(0, "restore --hosts "+x.all(), "Restored "+x.host())
		}
	}},
	{"full disk under a journal", func(x trouble) { fill(x, x.host(), "/run") }},
	{"full disk under the results", func(x trouble) { fill(x, "tb0", "/var/tmp") }},
	{"renamed interfaces", func(x trouble) { whileRenamed(x, x.awaitEnd) }},
	{"renamed interfaces and SIGKILL of their agent", func(x trouble) {
		agents, _ := x.agents(x.host())
		signal(syscall.SIGSTOP, agents...)
		whileRenamed(x, func() {
			signal(syscall.SIGKILL, agents...)
			x.awaitEnd()
		})
	}},
	{"SIGSTOP of an agent", func(x trouble) {
		agents, _ := x.agents(x.host())
		signal(syscall.SIGSTOP, agents...)
		x.awaitState()
		// An agent that was stopped before it had a lease has no restorer to end it.
		signal(syscall.SIGCONT, agents...)
		x.awaitEnd()
	}},
}

var trialLine = regexp.MustCompile(`(?m)^\[\d+/\d+\]`)

func (r *run) shownTrials() int { return len(trialLine.FindAllString(r.output(), -1)) }

func TestNodesComeBackFromEveryFault(t *testing.T) {
	rig.Slow(t)
	rig.NeedRoot(t)
	t.Parallel()
	var hitChanged atomic.Int32
	t.Cleanup(func() {
		if t.Logf("%d faults, %d of them on changed nodes", *faultCount, hitChanged.Load()); int(hitChanged.Load()) < *faultCount/2 {
			t.Error("too few faults met changed nodes")
		}
	})
	// Goroutines, since faults mostly wait and -parallel would hold the testbeds back.
	done := make(chan bool)
	for bed := range *faultBeds {
		go func() {
			done <- t.Run(fmt.Sprint("testbed", bed), func(t *testing.T) {
				c := newCluster(t, *faultNodes)
				before := c.State()
				for i := bed; i < *faultCount; i += *faultBeds {
					if injectFault(c, before, i) {
						hitChanged.Add(1)
					}
				}
			})
		}()
	}
	for range *faultBeds {
		<-done
	}
}

// injectFault reports whether the nodes were changed when the fault came.
func injectFault(c *cluster, before string, i int) bool {
	fault, random, name := faults[i%len(faults)], rand.New(rand.NewPCG(*faultSeed, uint64(i))), fmt.Sprint("fault", i)
	// endlessStudy would write no sysctl in its first runs. A fault that finds this one over counts as on unchanged nodes.
	cmd := c.command(strings.Fields(fmt.Sprintf("%s --trials 1000 --hosts %s --dir /var/tmp/results --name %s --seed %d", heldStudy, c.all(), name, i+1))...)
	cmd.Env = append(cmd.Env, "AUTOTUNE_NODE_TIMEOUT=4s")
	x := trouble{c, c.start(cmd), before, random.IntN(len(c.hosts))}
	// Most faults come during the search, and the rest from the plan on, as the leases are taken.
	early := random.IntN(5) == 0
	c.await("no plan was shown", func() []string {
		if strings.Contains(x.output(), "go back afterwards") {
			return nil
		}
		return x.running()
	})
	delay := time.Duration(random.Int64N(int64(time.Second)))
	if early {
		delay /= 5
	} else {
		c.awaitTrial(x.run)
	}
	time.Sleep(delay)
	changed := c.sh(x.host(), "cat /sys/class/net/hs0/tx_queue_len /sys/class/net/hs1/tx_queue_len") != "1000\n1000"
	c.t.Logf("%s: %s, nodes changed: %t", name, fault.name, changed)

	fault.inject(x)
	c.await("the run did not end", x.running)
	c.await("processes are left", c.leftovers)
	c.expectState("after "+fault.name+" and\n"+x.output(), before)
	if shown := x.shownTrials(); shown > 0 {
		var stored struct{ Trials int }
		result := rig.Must(c.t, c.command("show", name, "--json", "--dir", "/var/tmp/results"))
		if err := json.Unmarshal([]byte(result.Stdout), &stored); err != nil || stored.Trials < shown {
			c.t.Fatalf("%d trials had finished, and %d are stored (%v)", shown, stored.Trials, err)
		}
	}
	c.sh("tb0", "rm -rf /var/tmp/results")
	return changed
}
