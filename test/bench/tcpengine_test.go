package bench

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"autotune/internal/study"
	"autotune/results"
	"autotune/test/rig"
)

const tcpEngineWorkload = `phases:
  - {name: latency, pattern: pingpong, sizes: [1]}
  - {name: throughput, pattern: stream, sizes: [1MiB], count: 1000}
`

// BenchmarkTCPEngine sets the tcp engine beside iperf3 and qperf's tcp_lat on an unshaped veth link between
// two nodes, each on its own core. The three take turns, and each ratio is the median of its rounds.
// The targets are at least 0.95 for throughput, and at most 1.1 for latency.
func BenchmarkTCPEngine(b *testing.B) {
	const rounds, server = 7, "10.77.0.3"
	rig.Need(b, "iperf3", "qperf")
	bed := rig.NewTestbed(b, 2)
	for _, node := range []string{"tb1", "tb2"} {
		rig.Must(b, exec.Command("tc", "-n", bed.Namespace(node), "qdisc", "del", "dev", "eth0", "root"))
	}
	for _, argv := range [][]string{{"iperf3", "--server"}, {"qperf"}} {
		daemon := bed.Command("tb2", argv...)
		if err := daemon.Start(); err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { _ = daemon.Process.Kill(); _ = daemon.Wait() })
	}
	if err := os.WriteFile(filepath.Join(bed.Dir, "peer.yaml"), []byte(tcpEngineWorkload), 0o644); err != nil {
		b.Fatal(err)
	}

	var rates, latencies, rateRatios, latencyRatios []float64
	for b.Loop() {
		for range rounds {
			rate, latency := tcpEngineBaseline(b, bed)
			rates, latencies = append(rates, rate), append(latencies, latency)
			rateRatios = append(rateRatios, rate/iperf3Rate(b, bed, server))
			latencyRatios = append(latencyRatios, latency/qperfLatency(b, bed, server))
		}
	}
	b.Logf("throughput over iperf3's: %.2f\nlatency over qperf's: %.2f", rateRatios, latencyRatios)
	b.ReportMetric(tcpEngineMedian(rateRatios), "x-iperf3-throughput")
	b.ReportMetric(tcpEngineMedian(latencyRatios), "x-qperf-latency")
	b.ReportMetric(8*tcpEngineMedian(rates)/1e9, "Gb/s")
	b.ReportMetric(1e6*tcpEngineMedian(latencies), "us")
}

func tcpEngineMedian(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// tcpEngineBaseline returns the bytes per second and the latency of a short study's first trial, which runs on eth0.
func tcpEngineBaseline(b *testing.B, bed *rig.Testbed) (rate, latency float64) {
	dir := b.TempDir()
	rig.Must(b, bed.Command("tb0", rig.Binary(b), "--workload", "peer.yaml", "--engine", "tcp", "--hosts", "tb[1-2]", "--trials", "10", "--dir", dir))
	s, err := results.Read(dir, "")
	if err != nil {
		b.Fatal(err)
	}
	first := s.Trials[0]
	if first.Status != study.Done || len(first.Config) > 0 {
		b.Fatalf("the first trial is no baseline: %+v", first)
	}
	return 1000 * (1 << 20) / first.Phases[1].Seconds, first.Phases[0].Latency
}

// iperf3Rate leaves out a first second, as the engine leaves out its warm-up.
func iperf3Rate(b *testing.B, bed *rig.Testbed, server string) float64 {
	var report struct {
		End struct {
			Received struct {
				Bits float64 `json:"bits_per_second"`
			} `json:"sum_received"`
		}
	}
	result := rig.Must(b, bed.Command("tb1", "iperf3", "--client", server, "--omit", "1", "--time", "1", "--json"))
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || report.End.Received.Bits == 0 {
		b.Fatalf("iperf3: %v: %s", err, result)
	}
	return report.End.Received.Bits / 8
}

func qperfLatency(b *testing.B, bed *rig.Testbed, server string) float64 {
	result := rig.Must(b, bed.Command("tb1", "qperf", server, "--time", "1", "--unify_units", "--precision", "5", "tcp_lat"))
	match := regexp.MustCompile(`latency\s*=\s*([\d.]+) ns`).FindStringSubmatch(strings.ReplaceAll(result.Stdout, ",", ""))
	if match == nil {
		b.Fatalf("qperf: %s", result)
	}
	nanoseconds, _ := strconv.ParseFloat(match[1], 64)
	return nanoseconds * time.Nanosecond.Seconds()
}
