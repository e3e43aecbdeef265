package mpi

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"autotune/internal/space"
	"autotune/internal/study"
)

// longestLine is as much of a line as is read. The libraries' reports are shorter.
const longestLine = 2048

// Trial is the environment of one run, and the judge of what the library says during it.
type Trial struct {
	// Env holds NAME=VALUE words: the configuration's, and those that make the library report. Unset holds names.
	Env, Unset []string

	library   *Library
	path      path
	variables []study.Variable
	// eager says that an eager limit is set. It is spelt for one transport, and means nothing if the library takes another.
	eager bool

	mu      sync.Mutex
	report  report
	streams []*stream
}

// Trial prepares a run. The error is a *study.Fault if the library cannot do what the configuration asks.
func (k *Knobs) Trial(config space.Config, extra []study.Variable) (*Trial, error) {
	variables, p, err := k.spell(config)
	if err != nil {
		return nil, study.Faultf(study.Failed, "%v", err)
	}
	t := &Trial{
		library: k.library, path: p, eager: value(config, eagerKnob) != space.Unset, variables: append(variables, extra...),
		report: report{facts: map[topic][]string{}, ignored: map[string]string{}},
	}
	all := slices.Clone(t.variables)
	for _, s := range k.report {
		// A user who asked Intel MPI for more detail gets it.
		if !sets(all, s.name) && (s.name != "I_MPI_DEBUG" || os.Getenv(s.name) < s.value) {
			all = append(all, study.Variable{Name: s.name, Value: s.value})
		}
	}
	t.Env, t.Unset = k.library.Export(all)
	return t, nil
}

// Export returns the NAME=VALUE words that bring variables to every rank, and the names to unset.
func (l *Library) Export(variables []study.Variable) (env, unset []string) {
	for _, v := range l.forward(slices.Clone(variables)) {
		if v.Remove {
			unset = append(unset, v.Name)
		} else {
			env = append(env, v.Name+"="+v.Value)
		}
	}
	return env, unset
}

// Writer returns a reader of one of the job's output streams. It keeps at most one short line.
func (t *Trial) Writer() io.Writer {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := &stream{trial: t}
	t.streams = append(t.streams, s)
	return s
}

type stream struct {
	trial *Trial
	line  []byte
}

func (s *stream) Write(p []byte) (int, error) {
	s.trial.mu.Lock()
	defer s.trial.mu.Unlock()
	for piece := range bytes.Lines(p) {
		s.line = append(s.line, piece[:min(len(piece), longestLine-len(s.line))]...)
		if piece[len(piece)-1] == '\n' {
			s.flush()
		}
	}
	return len(p), nil
}

func (s *stream) flush() {
	s.trial.report.read(string(s.line))
	s.line = s.line[:0]
}

// Proof says which transport the library reported. The error is a void *study.Fault if that is not
// the one asked for, or if the library ignored one of the trial's variables.
func (t *Trial) Proof() (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.streams {
		s.flush()
	}
	// Where nodes name a device differently, each lacks the others' names.
	if devices(t.path.route.rails) == nil && t.path.route.rails != nil {
		delete(t.report.ignored, "UCX_NET_DEVICES")
	}
	ignored := slices.Sorted(maps.Keys(t.report.ignored))
	for _, name := range ignored {
		if sets(t.variables, name) {
			return "", study.Faultf(study.Void, "%s did not obey the trial's variables: %s", t.library, t.report.ignored[name])
		}
	}
	if t.path.forced && t.report.contradicts(t.path.transport) || t.eager && t.report.rulesOut(t.path.transport) {
		return "", study.Faultf(study.Void, "the trial asked for %s on %s, but %s reported %s",
			t.path.name, cmp.Or(commas(t.path.route.names), "any device"), t.library, &t.report)
	}
	proof := t.library.String() + " reported " + t.report.String()
	if len(t.report.facts) == 0 {
		proof = t.library.String() + " reported no transport between nodes"
	}
	if ignored != nil {
		proof += ", and that it ignores your " + commas(ignored)
	}
	return proof, nil
}
