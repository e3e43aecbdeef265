package profile

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/bits"
	"testing"
	"time"

	"pgregory.net/rapid"

	"autotune/internal/study"
	"autotune/test/seeded"
	"autotune/workloads/internal/step"
	"autotune/workloads/internal/stepfile"
)

func messages(to, size, count int) flow {
	return flow{tally: tally{bits.Len(uint(size - 1)), float64(count), float64(size) * float64(count)}, To: to}
}

func ranksOf(nodes, ppn int, inMPI time.Duration, flows func(rank int) []flow) (records []record) {
	for rank := range nodes * ppn {
		records = append(records, record{Host: fmt.Sprint("n", rank/ppn), Rank: rank, Ranks: nodes * ppn,
			Elapsed: 2 * inMPI, InMPI: inMPI, Epochs: []time.Duration{inMPI}, Flows: flows(rank)})
	}
	return records
}

// A program that runs one of the workloads' own patterns must get that pattern back.
func TestPatternsAreRecognised(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		nodes, ppn := 2*rapid.IntRange(2, 5).Draw(t, "pairs"), rapid.IntRange(1, 4).Draw(t, "ppn")
		size, count := rapid.IntRange(1, 1<<30).Draw(t, "size"), rapid.IntRange(1, 1e7).Draw(t, "count")
		pattern := rapid.SampledFrom([]step.Pattern{step.PingPong, step.Exchange, step.Shift, step.Stream, step.Gather}).Draw(t, "pattern")
		inMPI := time.Duration(rapid.Int64Range(1e3, 1e13).Draw(t, "time"))
		run, err := longestRun(ranksOf(nodes, ppn, inMPI, func(rank int) []flow {
			flows := []flow{messages(rank/ppn*ppn, 1<<20, 1000)} // stays on the node
			next, previous, even := (rank+ppn)%(nodes*ppn), (rank+(nodes-1)*ppn)%(nodes*ppn), rank/ppn%2 == 0
			switch {
			case pattern == step.Exchange:
				return append(flows, messages(next, size, count), messages(previous, size, count))
			case pattern == step.Shift: // one way round the ring, and then the other
				forth, back := messages(next, size, count), messages(previous, size, count)
				forth.Count, forth.Bytes, forth.Alone = forth.Count/2, forth.Bytes/2, forth.Count/2
				back.tally, back.Alone = forth.tally, forth.Alone
				return append(flows, forth, back)
			case pattern == step.Gather:
				return append(flows, messages(0, size, count))
			case even:
				return append(flows, messages(next, size, count))
			case pattern == step.PingPong:
				reply := messages(previous, size, count)
				reply.Replies = reply.Count
				return append(flows, reply)
			}
			return flows
		}))
		if err != nil {
			t.Fatal(err)
		}
		s, err := run.StandIn("w")
		if err != nil {
			t.Fatal(err)
		}
		if err := stepfile.Write(io.Discard, s.Workload, ""); err != nil {
			t.Fatal(err)
		}
		p := s.Workload.Phases[0]
		bytes := s.Bytes / (payload(pattern, float64(size), nodes, ppn) * float64(count))
		if len(s.Workload.Phases) != 1 || p.Pattern != pattern || size > 100 && math.Abs(bytes-1) > 0.06 {
			t.Fatalf("%+v carries %.2f of the bytes", s, bytes)
		}
		if size <= stepfile.MaxSize && math.Abs(float64(p.Count*s.Steps-count)) > float64(s.Steps) {
			t.Fatalf("%+v does not make %d operations", s, count)
		}
	})
}

func TestWaitingIsNotCommunication(t *testing.T) {
	records := ranksOf(2, 1, 11*time.Second, func(rank int) []flow { return []flow{messages(1-rank, 8, 100)} })
	records[0].Epochs = []time.Duration{time.Second, 10 * time.Second}
	records[1].Epochs = []time.Duration{10 * time.Second, time.Second}
	run, err := longestRun(records)
	if err != nil {
		t.Fatal(err)
	}
	a := NewAnswer("f", run, StandIn{Steps: 1})
	if a.Communication != 2 || a.Waiting != 9 || a.MostSpeedup != 1.1 || a.Limit != byImbalance {
		t.Errorf("%+v", a)
	}
}

func TestLimit(t *testing.T) {
	for want, c := range map[Limit]struct{ communication, standIn time.Duration }{
		byComputing: {5, 1}, byUsage: {50, 10}, byFabric: {50, 45},
	} {
		a := NewAnswer("f", &Run{Hosts: []string{"n"}, Elapsed: 100, InMPI: c.communication, Communication: c.communication}, StandIn{Steps: 1})
		if a.AddStandIn([]float64{c.standIn.Seconds()}, ""); a.Limit != want {
			t.Errorf("got %s, want %s", a.Limit, want)
		}
	}
}

func TestHalfBandwidthSize(t *testing.T) {
	// With a cost of a for each message and a rate of r, the size is a*r.
	const perMessage, rate = 5e-6, 1e9
	var curve study.Curve
	for size := 8; size <= 2<<20; size *= 4 {
		curve.Points = append(curve.Points, study.CurvePoint{Bytes: size, Bandwidth: float64(size) / (perMessage + float64(size)/rate)})
	}
	var a Answer
	if a.AddCurve(curve); math.Abs(float64(a.Fabrics[0].HalfSize)/(perMessage*rate)-1) > 0.15 {
		t.Errorf("%+v", a.Fabrics)
	}
}

func FuzzRecords(f *testing.F) {
	var seed [2][]byte
	for i, r := range ranksOf(2, 1, time.Second, func(rank int) []flow { return []flow{messages(1-rank, 800, 100), messages(-1, 8, 5)} }) {
		seed[i], _ = json.Marshal(r)
	}
	f.Add(seed[0], seed[1])
	f.Fuzz(func(t *testing.T, first, second []byte) {
		a, errA := parseRecord(first)
		b, errB := parseRecord(second)
		if errA != nil || errB != nil {
			return
		}
		run, err := longestRun([]record{a, b})
		if err != nil {
			return
		}
		if s, err := run.StandIn("w"); err == nil && (s.Steps < 1 || len(s.Workload.Phases) == 0) {
			t.Errorf("%+v", s)
		}
	})
}
