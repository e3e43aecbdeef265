package profile

import (
	"math"
	"slices"

	"autotune/internal/show"
	"autotune/internal/study"
)

// Limit says what holds a program back.
type Limit string

const (
	// byComputing: MPI takes too little of the run to matter.
	byComputing Limit = "computing"
	// byImbalance: ranks mostly wait for a slower rank.
	byImbalance Limit = "imbalance"
	// byUsage: the same messages go much faster when sent alone.
	byUsage Limit = "usage"
	// byFabric: the messages take about what this fabric needs for them.
	byFabric Limit = "fabric"
	// byCommunication: there is no measurement to tell the last two apart.
	byCommunication Limit = "communication"
)

const (
	// smallShare is the share of a run below which a part of it is not worth tuning.
	smallShare = 0.1
	// muchSlower is twice the stand-in's intended error.
	muchSlower = 1.5
)

// Answer is a profile's result. Times are in seconds, and rates in bytes per second between all nodes.
type Answer struct {
	Format int      `json:"format"`
	File   string   `json:"workload_file"`
	Hosts  []string `json:"hosts"`
	Ranks  int      `json:"ranks"`
	PPN    int      `json:"ppn"`
	Steps  int      `json:"steps"`

	Elapsed       float64 `json:"elapsed_seconds"`
	InMPI         float64 `json:"mpi_seconds"`
	Communication float64 `json:"communication_seconds"`
	Waiting       float64 `json:"waiting_seconds"`
	MPIShare      float64 `json:"mpi_share"`
	// MostSpeedup is what the run would gain if communication took no time.
	MostSpeedup float64 `json:"most_speedup"`
	Bytes       float64 `json:"bytes"`
	// Rate is over the time spent communicating, and OverallRate over the whole run.
	Rate        float64 `json:"rate"`
	OverallRate float64 `json:"overall_rate"`

	StandIn *Prediction `json:"stand_in,omitempty"`
	Fabrics []Fabric    `json:"fabrics"`
	Limit   Limit       `json:"limited_by"`
	Notes   []string    `json:"notes"`
}

// Prediction is the stand-in's measured time for as many steps as the program made.
type Prediction struct {
	// Seconds is the median of the runs, and Low and High their extremes.
	Seconds float64 `json:"seconds"`
	Low     float64 `json:"low"`
	High    float64 `json:"high"`
	Step    float64 `json:"step_seconds"`
	Rate    float64 `json:"rate"`
	Proof   string  `json:"proof"`
}

// Fabric sums up one curve.
type Fabric struct {
	Name      string  `json:"fabric"`
	Rails     int     `json:"rails"`
	Bandwidth float64 `json:"bandwidth"`
	// HalfSize is the message size at which a stream reaches half of Bandwidth.
	HalfSize int `json:"half_bandwidth_bytes"`
}

// NewAnswer has what the run alone can tell.
func NewAnswer(file string, run *Run, s StandIn) *Answer {
	elapsed, communication := run.Elapsed.Seconds(), max(run.Communication.Seconds(), 1e-9)
	a := &Answer{
		Format: show.JSONFormat, File: file, Hosts: run.Hosts, Ranks: run.Ranks, PPN: run.PPN(), Steps: s.Steps,
		Elapsed: elapsed, InMPI: run.InMPI.Seconds(), Communication: communication, Waiting: (run.InMPI - run.Communication).Seconds(),
		MPIShare: run.InMPI.Seconds() / elapsed, MostSpeedup: elapsed / max(elapsed-communication, 1e-9),
		Bytes: s.Bytes, Rate: s.Bytes / communication, OverallRate: s.Bytes / elapsed,
		Fabrics: []Fabric{}, Notes: append([]string{}, run.Notes...),
	}
	a.judge()
	return a
}

// AddStandIn takes the times of one step from one or more runs.
func (a *Answer) AddStandIn(stepTimes []float64, proof string) {
	sorted, steps := slices.Sorted(slices.Values(stepTimes)), float64(a.Steps)
	median := sorted[len(sorted)/2]
	a.StandIn = &Prediction{
		Seconds: median * steps, Low: sorted[0] * steps, High: sorted[len(sorted)-1] * steps,
		Step: median, Rate: a.Bytes / (median * steps), Proof: proof,
	}
	a.judge()
}

func (a *Answer) judge() {
	switch {
	case a.Waiting > a.Communication && a.Waiting > smallShare*a.Elapsed:
		a.Limit = byImbalance
	case a.Communication < smallShare*a.Elapsed:
		a.Limit = byComputing
	case a.StandIn == nil:
		a.Limit = byCommunication
	case a.Communication > muchSlower*a.StandIn.High:
		a.Limit = byUsage
	default:
		a.Limit = byFabric
	}
}

// AddCurve finds where a curve first reaches half of its best, taking it as straight between points on logarithmic axes.
func (a *Answer) AddCurve(curve study.Curve) {
	f := Fabric{Name: curve.Fabric, Rails: curve.Rails}
	for _, p := range curve.Points {
		f.Bandwidth = max(f.Bandwidth, p.Bandwidth)
	}
	i := slices.IndexFunc(curve.Points, func(p study.CurvePoint) bool { return p.Bandwidth >= f.Bandwidth/2 })
	if i < 0 {
		return
	}
	f.HalfSize = curve.Points[i].Bytes
	if i > 0 {
		below, above := curve.Points[i-1], curve.Points[i]
		part := math.Log(f.Bandwidth/2/below.Bandwidth) / math.Log(above.Bandwidth/below.Bandwidth)
		f.HalfSize = int(math.Round(float64(below.Bytes) * math.Pow(float64(above.Bytes)/float64(below.Bytes), part)))
	}
	a.Fabrics = append(a.Fabrics, f)
}
