package bench

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"autotune/internal/study"
	"autotune/results"
	"autotune/test/rig"
)

// BenchmarkTCPEngine sets the tcp engine beside iperf3 and qperf's tcp_lat on an unshaped veth link between
// two nodes, each on its own core. The three take turns, and each ratio is the median of its rounds.
// The targets are at least 0.95 for throughput, and at most 1.1 for latency.
func BenchmarkTCPEngine(b *testing.B) {
	const rounds, server = 15, "10.77.0.3"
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

	var rates, latencies, rateRatios, latencyRatios []float64
	for b.Loop() {
		for range rounds {
			latency := tcpEnginePhase(b, bed, "{pattern: pingpong, sizes: [1]}").Latency
			latencies, latencyRatios = append(latencies, latency), append(latencyRatios, latency/qperfLatency(b, bed, server))
			rate := 1000 * (1 << 20) / tcpEnginePhase(b, bed, "{pattern: stream, sizes: [1MiB], count: 1000}").Seconds
			rates, rateRatios = append(rates, rate), append(rateRatios, rate/iperf3Rate(b, bed, server))
		}
	}
	b.Logf("throughput over iperf3's: %.2f\nlatency over qperf's: %.2f", rateRatios, latencyRatios)
	b.ReportMetric(middleOf(rateRatios), "x-iperf3-throughput")
	b.ReportMetric(middleOf(latencyRatios), "x-qperf-latency")
	b.ReportMetric(8*middleOf(rates)/1e9, "Gb/s")
	b.ReportMetric(1e6*middleOf(latencies), "us")
}

// tcpEnginePhase makes one trial of one phase. Being the baseline, it runs on eth0.
func tcpEnginePhase(b *testing.B, bed *rig.Testbed, phase string) study.PhaseTime {
	dir := b.TempDir()
	workload := filepath.Join(dir, "peer.yaml")
	if err := os.WriteFile(workload, []byte("phases: ["+phase+"]"), 0o644); err != nil {
		b.Fatal(err)
	}
	rig.Must(b, bed.Command("tb0", rig.Binary(b), "--workload", workload, "--engine", "tcp", "--hosts", "tb[1-2]",
		"--skip", "*", "--trials", "1", "--dir", dir))
	s, err := results.Read(dir, "")
	if err != nil {
		b.Fatal(err)
	}
	first := s.Trials[0]
	if first.Status != study.Done || len(first.Config) > 0 {
		b.Fatalf("the first trial is no baseline: %+v", first)
	}
	return first.Phases[0]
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
