package study

import "fmt"

// Status says how a run ended.
type Status string

const (
	// Done runs are data points.
	Done Status = "done"
	// Cut runs were stopped because they were clearly slow. Their cost is a lower bound.
	Cut Status = "cut"
	// Failed runs crashed, gave a wrong answer, or could not be set up.
	Failed Status = "failed"
	// Hung runs met their deadline.
	Hung Status = "hung"
	// Void runs completed, but not with the settings that were asked for.
	Void Status = "void"
)

// Measurement is the result of one run of the workload.
type Measurement struct {
	Status Status `json:"status"`
	// Cause explains any status but Done, with the tail of the output where there is one.
	Cause string `json:"cause,omitempty"`
	// Cost is positive, and lower is better: seconds, the metric, or its inverse under --maximize.
	// For several workloads it is the geometric mean of their costs.
	Cost float64 `json:"cost,omitempty"`
	// Phases add up, for each workload, to its cost. A command has none.
	Phases []PhaseTime `json:"phases,omitempty"`
	// Proof says in a few words what carried the messages, and how that is known.
	Proof string `json:"proof,omitempty"`
	// CPUSeconds is the processor time that all the nodes spent during the run.
	CPUSeconds float64 `json:"cpu_seconds,omitempty"`
}

// PhaseTime is one phase's share of a step.
type PhaseTime struct {
	Workload string  `json:"workload"`
	Name     string  `json:"name"`
	Seconds  float64 `json:"seconds"`
	// Engine is the one that ran the phase.
	Engine string `json:"engine"`
	// Composed says that the time was worked out from point-to-point times, not measured.
	Composed bool `json:"composed,omitempty"`
	// Latency is set for the pingpong pattern: half a round trip in seconds, averaged over the phase's sizes.
	Latency float64 `json:"latency,omitempty"`
	// Overlap is set for the overlap pattern: 1 is ideal, 0 none, negative when trying makes it worse.
	Overlap *float64 `json:"overlap,omitempty"`
}

// Fault is the error of a run that is no data point. The study records it and goes on,
// whereas any other error stops the study.
type Fault struct {
	Status Status
	Cause  string
}

// Faultf returns a *Fault.
func Faultf(status Status, format string, args ...any) error {
	return &Fault{Status: status, Cause: fmt.Sprintf(format, args...)}
}

func (f *Fault) Error() string { return f.Cause }
