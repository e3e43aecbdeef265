package guest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
)

// quickFaults is the length of the short run.
const quickFaults = 2

var (
	faultCount = flag.Int("faults", quickFaults, "number of faults to inject on the real drivers; 8 tries each kind on each driver")
	faultSeed  = flag.Uint64("fault-seed", 1, "seed of the moments and the victims")
)

// blow is a signal to a process, as faults.sh spells it.
type blow string

const (
	killController blow = "controller=KILL"
	killAgent      blow = "agent=KILL"
	freezeAgent    blow = "agent=STOP"
)

// The first two kinds have every blow between them, since each study takes long under emulation.
var faultKinds = [][]blow{{killAgent}, {freezeAgent, killController}, {killController}, {freezeAgent}}

// faultDevice is a device of drivers.sh, and what ethtool shows of it while a study holds it changed.
type faultDevice struct {
	name    string
	changed []string
}

var faultDevices = []faultDevice{
	{"intel0", []string{"Current hardware settings: RX: 512", "rx-usecs: 64"}},
	{"virtio0", []string{"Current hardware settings: RX: 512", "Combined: 4"}},
}

type fault struct {
	name   string
	device faultDevice
	// rings names the ring knobs that the study may change.
	rings string
	node  string
	// seconds is the wait after the study's first trial.
	seconds float64
	blows   []blow
}

func drawFaults() (faults []fault) {
	for i := range *faultCount {
		random := rand.New(rand.NewPCG(*faultSeed, uint64(i)))
		// Searching a ring lets a fault meet e1000e while it restarts, but each write then takes seconds.
		rings := "ring.*"
		if i < quickFaults {
			rings = "ring.rx"
		}
		faults = append(faults, fault{
			name:    fmt.Sprint("fault", i),
			rings:   rings,
			device:  faultDevices[(i+i/len(faultKinds))%len(faultDevices)],
			node:    []string{"a", "b"}[random.IntN(2)],
			seconds: 2 * random.Float64(),
			blows:   faultKinds[i%len(faultKinds)],
		})
	}
	return faults
}

// command is the fault's line of shell.
func (f fault) command() string {
	words := []string{"fault", f.name, f.device.name, "'" + f.rings + "'", f.node, fmt.Sprintf("%.2f", f.seconds)}
	for _, b := range f.blows {
		words = append(words, string(b))
	}
	return strings.Join(words, " ")
}

// wantSurvived checks that the fault met a live study of a changed node, and that it left nothing behind.
func (s steps) wantSurvived(f fault) {
	s.t.Helper()
	s.t.Log(f.command())
	s.want(f.name+".during", 0, f.device.changed...)
	for _, b := range f.blows {
		s.want(f.name+".blows", 0, string(b)+" 0")
	}
	for _, step := range []string{".end", ".log", ".after", ".ping"} {
		s.want(f.name+step, 0)
	}
}
