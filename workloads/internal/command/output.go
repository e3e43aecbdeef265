package command

import (
	"bytes"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/knobs"
)

const (
	// A failure shows tailSize bytes. More are kept, since an MPI library's report may bury the program's own words.
	tailSize    = 2 << 10
	keptSize    = 32 << 10
	longestLine = 64 << 10
)

// ParseMetric compiles --metric. It returns nil for wall time.
func ParseMetric(c study.Command) (*regexp.Regexp, error) {
	if c.Metric == "" {
		if c.Maximize {
			return nil, usage.Errorf("--maximize needs --metric, since a longer wall time is never better")
		}
		return nil, nil
	}
	metric, err := regexp.Compile(c.Metric)
	if err != nil {
		return nil, usage.Errorf("--metric: %w; write it in RE2 syntax, such as 'Time = (\\S+)'", err)
	}
	if metric.NumSubexp() == 0 {
		return nil, usage.Errorf("--metric '%s' has no group; put parentheses around the number, as in 'Time = (\\S+)'", c.Metric)
	}
	return metric, nil
}

// output keeps, of any amount that a run prints, only the tail and the metric's last match.
type output struct {
	metric *regexp.Regexp

	mu      sync.Mutex
	tail    []byte
	streams []*stream
	match   *string
}

// stream gathers lines by itself, so that text on stderr cannot split a line on stdout.
type stream struct {
	*output
	line []byte
}

func (o *output) writer() io.Writer {
	s := &stream{output: o}
	o.streams = append(o.streams, s)
	return s
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tail = keepLast(s.tail, p, keptSize)
	for rest := p; s.metric != nil; {
		line, after, ended := bytes.Cut(rest, []byte("\n"))
		s.line, rest = keepLast(s.line, line, longestLine), after
		if !ended {
			break
		}
		s.endLine()
	}
	return len(p), nil
}

func (s *stream) endLine() {
	// A progress display rewrites its line with carriage returns.
	for line := range bytes.SplitSeq(s.line, []byte("\r")) {
		if len(line) > 0 && s.metric.Match(line) {
			matches := s.metric.FindAllSubmatch(line, -1)
			s.match = new(string(matches[len(matches)-1][1]))
		}
	}
	s.line = s.line[:0]
}

func keepLast(kept, more []byte, limit int) []byte {
	kept = append(kept, more[max(0, len(more)-limit):]...)
	if len(kept) > limit {
		kept = append(kept[:0], kept[len(kept)-limit:]...)
	}
	return kept
}

// fault ends its cause with the tail of the output.
func (o *output) fault(status study.Status, cause string) error {
	lines := slices.DeleteFunc(strings.Split(string(o.tail), "\n"), knobs.IsMPIReport)
	own := keepLast(nil, []byte(strings.Join(lines, "\n")), tailSize)
	if tail := strings.TrimSpace(strings.ToValidUTF8(string(own), "")); tail != "" {
		cause += "; its output ended:\n" + tail
	}
	return &study.Fault{Status: status, Cause: cause}
}

// value returns the metric of a run that has ended.
func (o *output) value() (float64, error) {
	for _, s := range o.streams {
		s.endLine()
	}
	if o.match == nil {
		return 0, o.fault(study.Failed, "no line of the command's output matches --metric '"+o.metric.String()+"'")
	}
	fortran := strings.NewReplacer("D", "e", "d", "e")
	value, err := strconv.ParseFloat(fortran.Replace(strings.TrimSpace(*o.match)), 64)
	if err != nil || !(value > 0) || math.IsInf(value, 0) || math.IsInf(1/value, 0) {
		return 0, study.Faultf(study.Failed, "--metric matched %.40q, which is not a number above zero; "+
			"let its group take only the digits, with a point for decimals and no thousands separator", *o.match)
	}
	return value, nil
}
