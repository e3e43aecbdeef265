package mpi

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/bits"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"autotune/internal/study"
	"autotune/knobs"
	"autotune/runners"
	"autotune/workloads/internal/step"
)

// This file runs a workload through a library's own benchmarks, where it has no compiler.

// assumedRate, in bytes per second, turns a window into a number of repetitions where no network was measured.
const assumedRate = 1e9

// inFlight is how many messages one repetition of a bandwidth benchmark sends.
const inFlight = 64

// benchmarkOf returns a driver and its name, or nil if the library has no benchmarks beside it.
func benchmarkOf(library *knobs.MPI, cluster *runners.Cluster, rate float64) (driver, string) {
	if path := library.Program("IMB-MPI1"); path != "" {
		return &imb{path: path, cluster: cluster, rate: rate, files: map[string]string{}}, "IMB-MPI1"
	}
	if path := library.Program("../libexec/osu-micro-benchmarks/mpi/pt2pt/osu_multi_lat"); path != "" {
		return osu{folder: filepath.Dir(filepath.Dir(path)), rate: rate}, "the OSU benchmarks"
	}
	return nil, ""
}

func noResult(program string, it item) error {
	return study.Faultf(study.Failed, "%s gave no positive result for %s of %d bytes on all the ranks", program, it.pattern, it.size)
}

func sizesOf(items []item) []int {
	sizes := make([]int, len(items))
	for i, it := range items {
		sizes[i] = it.size
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

type imb struct {
	path    string
	cluster *runners.Cluster
	rate    float64
	// files has the path of each list of sizes that is on the nodes.
	files map[string]string
}

var imbNames = map[step.Pattern]string{
	step.PingPong: "PingPong", step.Exchange: "Exchange", step.Overlap: "Exchange", step.Stream: "Uniband",
	step.Allreduce: "Allreduce", step.Broadcast: "Bcast", step.Gather: "Gather", step.AllToAll: "Alltoall",
}

func (b *imb) measure(ctx context.Context, run launch, l layout, p plan, window time.Duration) (map[item]timing, error) {
	// With several ranks a node, neighbours are on other nodes only in a new order of ranks, which
	// collectives should not see. Uniband needs far fewer repetitions. So each has its own launch.
	const plain, reordered, windowed = 0, 1, 2
	var groups [3][]item
	for _, it := range p.items {
		group := plain
		switch name := imbNames[it.pattern]; {
		case name == "Uniband":
			group = windowed
		case l.ppn > 1 && (name == "PingPong" || name == "Exchange"):
			group = reordered
		}
		groups[group] = append(groups[group], it)
	}
	timings := map[item]timing{}
	for group, items := range groups {
		if items == nil {
			continue
		}
		argv, err := b.command(ctx, l, items, window*time.Duration(len(items))/time.Duration(len(p.items)))
		if err != nil {
			return nil, err
		}
		if group == reordered {
			argv = append(argv, "-map", fmt.Sprintf("%dx%d", l.ppn, l.nodes))
		}
		text, err := run(ctx, argv...)
		if err != nil {
			return nil, err
		}
		if err := readIMB(text, l, items, timings); err != nil {
			return nil, err
		}
	}
	return timings, nil
}

// command runs every benchmark at every size, since IMB takes one list of sizes and a launch costs more.
func (b *imb) command(ctx context.Context, l layout, items []item, window time.Duration) ([]string, error) {
	var names []string
	for _, it := range items {
		if name := imbNames[it.pattern]; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	sizes := sizesOf(items)
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(sizes), "[]"), " ", "\n") + "\n"
	if b.files[list] == "" {
		path, err := b.cluster.Put(ctx, fmt.Sprintf("sizes-%.8x", sha256.Sum256([]byte(list))), []byte(list))
		if err != nil {
			return nil, err
		}
		b.files[list] = path
	}
	each := window.Seconds() / float64(len(names)*len(sizes))
	repetitions, megabytes := max(10, int(each/100e-6)), max(1, int(each*b.rate/2/(1<<20)))
	if names[0] == "Uniband" {
		repetitions = max(2, min(repetitions/8, int(each*b.rate)/(inFlight*sizes[len(sizes)-1])))
	}
	argv := append([]string{b.path}, names...)
	argv = append(argv, "-npmin", strconv.Itoa(l.ranks()), "-msglen", b.files[list], "-iter", fmt.Sprintf("%d,%d", repetitions, megabytes))
	if l.ranks() > 2 && slices.Contains(names, "PingPong") {
		argv = append(argv, "-multi", "0")
	}
	return argv, nil
}

func readIMB(text string, l layout, items []item, timings map[item]timing) error {
	if !strings.Contains(text, lastLine) {
		return study.Faultf(study.Failed, "IMB-MPI1 did not run to its end")
	}
	tables := parseTables(text)
	for _, it := range items {
		at := slices.IndexFunc(tables, func(t table) bool {
			return t.title == imbNames[it.pattern] && (t.processes == l.ranks() || it.pattern == step.PingPong && t.processes == 2)
		})
		if at < 0 {
			return noResult("IMB-MPI1", it)
		}
		microseconds, ok := tables[at].at(it.size, "t_max[usec]", "t[usec]")
		switch it.pattern {
		case step.PingPong:
			microseconds *= 2
		case step.Stream:
			var messages float64
			messages, ok = tables[at].at(it.size, "Msg/sec")
			microseconds = 1e6 * float64(l.ranks()/2) / messages
		}
		if !ok {
			return noResult("IMB-MPI1", it)
		}
		repetitions, _ := tables[at].at(it.size, "#repetitions")
		timings[it] = timing{seconds: microseconds * 1e-6, operations: int64(repetitions), composed: it.pattern == step.Overlap}
	}
	return nil
}

type osu struct {
	folder string
	rate   float64
}

// OSU has no ring exchange. One takes about as long as a round trip: two messages each way, both ways at once.
var osuNames = map[step.Pattern]string{
	step.PingPong: "pt2pt/osu_multi_lat", step.Exchange: "pt2pt/osu_multi_lat", step.Overlap: "pt2pt/osu_multi_lat",
	step.Stream: "pt2pt/osu_mbw_mr", step.Allreduce: "collective/osu_allreduce", step.Broadcast: "collective/osu_bcast",
	step.Gather: "collective/osu_gather", step.AllToAll: "collective/osu_alltoall",
}

func (b osu) measure(ctx context.Context, run launch, l layout, p plan, window time.Duration) (map[item]timing, error) {
	timings := map[item]timing{}
	for _, first := range p.items {
		if _, done := timings[first]; done {
			continue
		}
		name := osuNames[first.pattern]
		if strings.HasPrefix(name, "pt2pt") && l.nodes%2 == 1 {
			return nil, study.Faultf(study.Failed, "%s pairs the nodes, so it needs an even number of them", filepath.Base(name))
		}
		items := slices.DeleteFunc(slices.Clone(p.items), func(it item) bool { return osuNames[it.pattern] != name })
		sizes := sizesOf(items)
		least, most := 1<<(bits.Len(uint(sizes[0]))-1), 1<<bits.Len(uint(sizes[len(sizes)-1]-1))
		sweep := 4*float64(most)/b.rate + 100e-6*float64(bits.Len(uint(most/least)))
		if first.pattern == step.Stream {
			sweep *= inFlight / 2
		}
		repetitions := max(2, int(window.Seconds()*float64(len(items))/float64(len(p.items))/sweep))
		text, err := run(ctx, filepath.Join(b.folder, name), "-m", fmt.Sprintf("%d:%d", least, most),
			"-i", strconv.Itoa(repetitions), "-x", strconv.Itoa(1+repetitions/5))
		if err != nil {
			return nil, err
		}
		for _, it := range items {
			found, ok := readOSU(text, l, it)
			if !ok {
				return nil, noResult(filepath.Base(name), it)
			}
			found.operations = int64(repetitions / 4) // an exchange stands for twice the bytes, and a size may be rounded down
			timings[it] = found
		}
	}
	return timings, nil
}

func readOSU(text string, l layout, it item) (timing, bool) {
	tables := parseTables(text)
	if len(tables) != 1 {
		return timing{}, false
	}
	if it.pattern == step.Stream {
		messages, ok := tables[0].at(it.size, "Messages/s")
		return timing{seconds: float64(l.ranks()/2) / messages}, ok
	}
	microseconds, ok := tables[0].at(it.size, "Avg Latency(us)", "Latency (us)", "Latency(us)")
	if strings.HasPrefix(osuNames[it.pattern], "pt2pt") {
		microseconds *= 2
	}
	return timing{seconds: microseconds * 1e-6, composed: it.pattern == step.Exchange || it.pattern == step.Overlap}, ok
}
