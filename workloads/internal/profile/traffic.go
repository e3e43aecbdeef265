package profile

import (
	"slices"
	"strings"

	"autotune/workloads/internal/step"
)

type class struct {
	pattern step.Pattern
	bucket  int
}

// traffic has, for each pattern and size, the operations that would move the same messages.
type traffic map[class]tally

func (t traffic) add(pattern step.Pattern, of tally, operations float64) {
	if operations > 0 && of.Count > 0 {
		key := class{pattern, of.Bucket}
		t[key] = tally{of.Bucket, t[key].Count + operations, t[key].Bytes + operations*of.Bytes/of.Count}
	}
}

// layout is the ranks as the patterns see them: on a single node, each rank counts as a node.
func (p *program) layout() (nodes, ppn int) {
	if nodes = len(p.hosts()); nodes == 1 {
		return p.ranks, 1
	}
	return nodes, p.ppn()
}

var collectivePatterns = map[string]step.Pattern{
	"barrier": step.Allreduce, "allreduce": step.Allreduce,
	"bcast": step.Broadcast, "scan": step.Broadcast, "exscan": step.Broadcast, "reduce": step.Broadcast,
	"gather": step.Gather, "gatherv": step.Gather, "scatter": step.Gather, "scatterv": step.Gather,
	"allgather": step.AllToAll, "allgatherv": step.AllToAll, "alltoall": step.AllToAll, "alltoallv": step.AllToAll,
	"reduce_scatter": step.AllToAll, "reduce_scatter_block": step.AllToAll,
}

// patternOf takes the name of a call, which may be a nonblocking one.
func patternOf(call string) (pattern step.Pattern, collective bool) {
	pattern, collective = collectivePatterns[strings.TrimPrefix(strings.ToLower(strings.TrimPrefix(call, "MPI_")), "i")]
	return pattern, collective
}

type link struct{ from, to, bucket int }

// links sums the messages that went from one node to another.
func (p *program) links() map[link]flow {
	nodeOf, hosts := make([]int, p.ranks), p.hosts()
	for rank, own := range p.records {
		if nodeOf[rank] = rank; len(hosts) > 1 {
			nodeOf[rank] = slices.Index(hosts, own.Host)
		}
	}
	links := map[link]flow{}
	for rank, own := range p.records {
		for _, f := range own.Totals.Flows {
			l := link{nodeOf[rank], -1, f.Bucket}
			if f.To >= 0 && f.To < p.ranks {
				l.to = nodeOf[f.To]
			}
			if sum := links[l]; l.from != l.to {
				links[l] = flow{tally: tally{f.Bucket, sum.Count + f.Count, sum.Bytes + f.Bytes}, Replies: sum.Replies + f.Replies, Alone: sum.Alone + f.Alone}
			}
		}
	}
	return links
}

// traffic sorts the messages into patterns. One that asks or answers in turn is half a pingpong. One that
// has a like one going the other way is part of an exchange, or a shift if it travels alone and so pays a whole
// latency. The rest go one way: in a gather, if the receiver hears so from most nodes, or else in a stream.
// Nodes work at once, so the busiest sets the count.
func (p *program) traffic() traffic {
	nodes, ppn := p.layout()
	links := p.links()
	near := func(from, to, bucket int) float64 {
		return links[link{from, to, bucket - 1}].Count + links[link{from, to, bucket}].Count + links[link{from, to, bucket + 1}].Count
	}
	byNode := make([]traffic, nodes)
	for i := range byNode {
		byNode[i] = traffic{}
	}
	oneWay, senders := map[link]float64{}, map[link]int{}
	for l, f := range links {
		inTurn := min(f.Count, f.Replies+links[link{l.to, l.from, l.bucket}].Replies)
		matched := 1.0
		if l.to >= 0 {
			matched = min(1, near(l.to, l.from, l.bucket)/near(l.from, l.to, l.bucket))
			// A message of a pingpong keeps both its ends busy.
			byNode[l.to].add(step.PingPong, f.tally, inTurn/2/float64(ppn))
		}
		byNode[l.from].add(step.PingPong, f.tally, inTurn/2/float64(ppn))
		alone := max(0, f.Alone-inTurn)
		byNode[l.from].add(step.Shift, f.tally, alone*matched/float64(ppn))
		byNode[l.from].add(step.Exchange, f.tally, (f.Count-inTurn-alone)*matched/2/float64(ppn))
		if rest := (f.Count - inTurn) * (1 - matched); rest > 0 {
			oneWay[l] = rest
			senders[link{to: l.to, bucket: l.bucket}]++
		}
	}
	for l, count := range oneWay {
		if n := senders[link{to: l.to, bucket: l.bucket}]; n > 1 && 2*n >= nodes {
			byNode[l.to].add(step.Gather, links[l].tally, count/float64((nodes-1)*ppn))
		} else {
			byNode[l.from].add(step.Stream, links[l].tally, count/float64(ppn))
		}
	}

	all := traffic{}
	for _, pattern := range []step.Pattern{step.PingPong, step.Exchange, step.Shift, step.Gather, step.Stream} {
		busiest, most := traffic{}, 0.0
		for _, own := range byNode {
			if load := own.weight(pattern); load > most {
				busiest, most = own, load
			}
		}
		for key, t := range busiest {
			if key.pattern == pattern {
				all[key] = t
			}
		}
	}
	for _, own := range p.records {
		for _, c := range own.Totals.Calls {
			if pattern, collective := patternOf(c.Name); collective {
				for _, t := range c.Sizes {
					all.add(pattern, t, t.Count/float64(p.ranks))
				}
			}
		}
	}
	return all
}

// weight is a rough cost in bytes, to rank traffic by. On common fabrics a message's latency is worth about 16 KiB.
func (t tally) weight() float64 { return t.Bytes + t.Count*(16<<10) }

func (t traffic) weight(pattern step.Pattern) (sum float64) {
	for key, own := range t {
		if key.pattern == pattern {
			sum += own.weight()
		}
	}
	return sum
}

// payload is the bytes that one operation of a pattern must carry between nodes.
func payload(pattern step.Pattern, size float64, nodes, ppn int) float64 {
	n, p := float64(nodes), float64(ppn)
	return size * map[step.Pattern]float64{
		step.PingPong:  2 * float64(nodes/2) * p,
		step.Exchange:  2 * n * p,
		step.Shift:     n * p,
		step.Stream:    float64(nodes/2) * p,
		step.Allreduce: 2 * (n - 1),
		step.Broadcast: n - 1,
		step.Gather:    (n - 1) * p,
		step.AllToAll:  n * (n - 1) * p * p,
	}[pattern]
}
