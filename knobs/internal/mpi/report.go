package mpi

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// topic is one thing that a library says about its transport.
type topic int

const (
	// component is Open MPI's pml or mtl, MPICH's network module, or the fabric of an old Intel MPI.
	component topic = iota
	byteTransfer
	provider
	psm3Layer
	// lane is "tcp" or "rdma", for each way that UCX has to another node. laneName is its own word for it.
	lane
	laneName
	adapter
)

// mostFacts bounds the memory of a report, whatever the job prints.
const mostFacts = 16

// report is what a job's output has said so far.
type report struct {
	facts map[topic][]string
	// ignored has a warning for each variable, by name, that the library did not obey.
	ignored map[string]string
}

// A cue is a cheap test that spares most lines their pattern. Known names come before \w+, since
// another rank's text can land before the end of a line.
var statements = []struct {
	cue     string
	pattern *regexp.Regexp
	about   topic
}{
	{"select: component", regexp.MustCompile(`select: component (\w+) selected`), component},
	{"bml: Using", regexp.MustCompile(`bml: Using (tcp|openib|usnic|ofi|uct|ugni) btl`), byteTransfer},
	{"mtl:ofi:prov", regexp.MustCompile(`mtl:ofi:prov(?:ider)?: (tcp|verbs|psm[23]?|mlx|efa|sockets|net|cxi|opx|udp)(?:;|\s*$)`), provider},
	{"libfabric provider:", regexp.MustCompile(`libfabric provider: (tcp|verbs|psm[23]|mlx|\w+)`), provider},
	{"netmod Capability", regexp.MustCompile(`==== (UCX) netmod Capability`), component},
	{"data transfer mode", regexp.MustCompile(`MPI startup\(\): (?:shm and )?(dapl|ofa|tmi|tcp|ofi) data transfer mode`), component},
	{"PSM3_IDENTIFY HAL", regexp.MustCompile(`PSM3_IDENTIFY HAL: (sockets|verbs|\w+)`), psm3Layer},
	{"HCA NAME", regexp.MustCompile(`HCA NAME\s*: (\w+)`), adapter},
}

// Each warning gives the variable that it is about, or else its pattern's first group does.
var warnings = []struct {
	cue      string
	pattern  *regexp.Regexp
	variable string
}{
	{"removed from the product", regexp.MustCompile(`fabric is unknown or has been removed`), "I_MPI_FABRICS"},
	{"removed from the product", regexp.MustCompile(`(\w+) (?:environment )?variable has been removed`), ""},
	{"is not supported", regexp.MustCompile(`(\w+) environment variable is not supported`), ""},
	{"is no longer supported", regexp.MustCompile(`(MPIR_CVAR_\w+) is no longer supported`), ""},
	{"unused env", regexp.MustCompile(`unused env(?:ironment)? variables?: ([\w,; ]+)`), ""},
	{"not available, please use", regexp.MustCompile(`network devices? .* not available`), "UCX_NET_DEVICES"},
	{"not available, please use", regexp.MustCompile(`transports? .* not available`), "UCX_TLS"},
	{"collective algorithm is not usable", regexp.MustCompile(`User set collective algorithm`), cvar("DEVICE_COLLECTIVES")},
	{"btl_tcp_if_include", regexp.MustCompile(`invalid value was given for btl_tcp_if_include`), mca("btl_tcp_if_include")},
}

var (
	ucxLanes = regexp.MustCompile(`(?:ep_cfg\[\d+\]:|inter-node cfg#\d+) (?:tag|am)\(([^)]*)\)`)
	ucxRDMA  = regexp.MustCompile(`^(rc|ud|dc|srd)(_\w+)?/`)
	wordEnds = regexp.MustCompile(`\W+`)
)

var reportLine = regexp.MustCompile(`^\[\S+\] +(mca: ?b|(check:)?select|btl: ?(tcp|ofi|usnic))|mtl:ofi:|^\[\S+\] common_ofi|UCX +(INFO|DIAG)|PSM3_IDENTIFY|` +
	`^sizeof\(MPI|^==== .* ====$|^MPIDI_[A-Z0-9_]+: |^provider: .*score = |fi_getinfo\(\): Succ|MPI startup\(\): (Intel\(R\) MPI|Copyright|library kind|libfabric)`)

// IsReport recognises a line that a library prints only because a trial asks it to report.
func IsReport(line string) bool { return reportLine.MatchString(line) }

func (r *report) read(line string) {
	for _, s := range statements {
		if strings.Contains(line, s.cue) {
			if match := s.pattern.FindStringSubmatch(line); match != nil {
				r.note(s.about, strings.ToLower(match[1]))
			}
		}
	}
	for _, w := range warnings {
		if !strings.Contains(line, w.cue) {
			continue
		}
		if match := w.pattern.FindStringSubmatch(line); match != nil {
			for _, name := range wordEnds.Split(w.variable+strings.Join(match[1:], ""), mostFacts) {
				r.ignore(name, line)
			}
		}
	}
	if strings.Contains(line, "cfg") {
		r.readLanes(line)
	}
}

// readLanes passes over the lanes within a node. "ucx" by itself is no proof of RDMA.
func (r *report) readLanes(line string) {
	match := ucxLanes.FindStringSubmatch(line)
	if match == nil || strings.Contains(match[1], "/memory") {
		return
	}
	for _, name := range strings.Fields(match[1]) {
		switch {
		case strings.HasPrefix(name, "tcp/"):
			r.note(lane, "tcp")
		case ucxRDMA.MatchString(name):
			r.note(lane, "rdma")
		default:
			continue
		}
		r.note(laneName, name)
	}
}

func (r *report) note(about topic, fact string) {
	if known := r.facts[about]; len(known) < mostFacts && len(fact) <= 64 && !slices.Contains(known, fact) {
		r.facts[about] = append(known, strings.Clone(fact))
	}
}

func (r *report) ignore(name, line string) {
	if _, known := r.ignored[name]; !known && name != "" && len(r.ignored) < 16*mostFacts {
		r.ignored[name] = strings.Join(strings.Fields(line), " ")
	}
}

// String lists what was observed, whatever was asked for.
func (r *report) String() string {
	var words []string
	for _, about := range slices.Sorted(maps.Keys(r.facts)) {
		if about != lane {
			words = append(words, slices.Sorted(slices.Values(r.facts[about]))...)
		}
	}
	return strings.Join(words, " ")
}

// contradicts reports whether the library said anything that the transport would not have.
func (r *report) contradicts(t transport) bool {
	for about, allowed := range t.expect {
		if slices.ContainsFunc(r.facts[about], func(fact string) bool { return !slices.Contains(allowed, fact) }) {
			return true
		}
	}
	return false
}

// rulesOut reports whether the library named only other transports. Left to choose, it also names some
// beside the one that it takes: Open MPI selects an mtl even when the pml that would use it then loses.
func (r *report) rulesOut(t transport) bool {
	for about, allowed := range t.expect {
		facts := r.facts[about]
		if len(facts) > 0 && !slices.ContainsFunc(facts, func(fact string) bool { return slices.Contains(allowed, fact) }) {
			return true
		}
	}
	return false
}
