package catalogue

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"autotune/cmd/autotune/internal/target"
	"autotune/internal/show"
	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/results"
)

// AnyPartition, as Options.Partition, makes entries serve every partition.
const AnyPartition = "any"

// Options says how studies are published.
type Options struct {
	// Force accepts settings that slow some traffic, and lets an entry replace one that gained more.
	Force bool
	// Workload and Partition, unless empty, take the place of the studies' own.
	Workload, Partition string
	// Launchers identifies MPI launchers by their stamps.
	Launchers map[string]study.Library
}

// Publish adds an entry for each study, in place of any for the same jobs. If one study is refused, none is added.
// It returns a sentence for each study that it passed over in order to keep a published gain.
func Publish(dir string, studies []target.Stored, o Options) (change Change, passedOver []string, err error) {
	entries, refusals := make([]Entry, len(studies)), make([]error, len(studies))
	for i, s := range studies {
		entries[i], refusals[i] = newEntry(s, o)
		if !s.Own() {
			askOnPath(entries[i].Variables)
		}
	}
	if err := errors.Join(refusals...); err != nil {
		return change, nil, fmt.Errorf("%w\nNothing was published", err)
	}
	if err := makeFolder(dir); err != nil {
		return change, nil, usage.Errorf("cannot make the catalogue's folder: %w; name another with --site", err)
	}
	change, err = revise(dir, "publish", func(c *Catalogue) error {
		maps.Copy(c.launchers, o.Launchers)
		for i, e := range entries {
			if slices.Contains(c.ids(), e.ID) {
				continue
			}
			loss, err := c.lossBy(e)
			if err != nil {
				return err
			}
			if loss != "" && !o.Force {
				passedOver = append(passedOver, loss)
				continue
			}
			if err := c.write(e, studies[i]); err != nil {
				return err
			}
			c.Keys = append(slices.DeleteFunc(c.Keys, e.replaces), e.Key)
		}
		return nil
	})
	return change, passedOver, err
}

func newEntry(s target.Stored, o Options) (Entry, error) {
	e := Entry{Key: Key{Conditions: s.Conditions()}, Study: s.Name, Measured: s.Created, Hosts: s.Site.Hosts, Start: s.Site.Start, Files: map[string]string{}}
	switch verdict := s.Conclusion.Verdict; {
	case s.Site.Lab:
		return e, usage.Errorf("study %s is a lab result, which says nothing about real nodes; tune on those, with --hosts or --submit", s.Name)
	case verdict == study.Improved:
		e.Variables, e.Speedup, e.Harms = s.Variables, s.Conclusion.Speedup, s.Conclusion.Harms
		for _, file := range s.Files {
			e.Files[file.Variable] = file.Name
		}
	case verdict != study.Keep || !s.Conclusion.Complete:
		return e, usage.Errorf("study %s has not settled whether its settings help; go on with `%s`, or leave it out", s.Name, target.Command("resume", s.Name, s.Dir))
	}
	if len(e.Harms) > 0 && !o.Force {
		return e, usage.Errorf("the settings of study %s slow down %s; add --force if the gain is worth that", s.Name, harmed(e.Harms))
	}
	e.Variables = e.Start.Whole(e.Variables)
	if err := results.WriteVariables(io.Discard, e.Variables, "sh"); err != nil {
		return e, fmt.Errorf("study %s: %w", s.Name, err)
	}
	e.Devices = s.Site.DevicesOf(e.Variables)
	for _, knob := range s.Offer.Knobs {
		if knob.Is(space.Fabric) || knob.Is(space.Rails) || knob.Is("transport") {
			e.Path = append(e.Path, knob.Name)
		}
	}
	e.Workloads = workloadsOf(s.Study, o)
	if o.Partition != "" {
		e.Partition = o.Partition
	}
	if e.Partition == AnyPartition {
		e.Partition = ""
	}
	content, err := encode(e)
	e.ID = fmt.Sprintf("%s@%.4x", s.Name, sha256.Sum256(fmt.Append(content, s.Files)))
	return e, err
}

// askOnPath keeps jobs from running a program that another user's study names, when they merge its lists.
func askOnPath(variables []study.Variable) {
	for _, v := range variables {
		if v.Merge == nil {
			continue
		}
		if v.Merge.Info != "" {
			v.Merge.Info = "ompi_info"
		}
		for _, other := range []*study.Variable{v.Merge.Instead, v.Merge.Usual} {
			if other != nil {
				askOnPath([]study.Variable{*other})
			}
		}
	}
}

func (k Key) studyName() string { return k.ID[:max(0, strings.LastIndex(k.ID, "@"))] }

func workloadsOf(s *study.Study, o Options) (names []string) {
	switch argv := s.Request.Command.Argv; {
	case o.Workload != "":
		return []string{o.Workload}
	case len(argv) > 0:
		return []string{show.Command(argv...)}
	}
	for _, workload := range s.Request.Workloads {
		names = append(names, WorkloadName(workload))
	}
	slices.Sort(names)
	return names
}

func harmed(harms []study.Harm) string {
	var kinds []string
	for _, harm := range harms {
		kinds = append(kinds, fmt.Sprintf("%s at %s (%.2fx)", harm.Pattern, show.Size(harm.Size), harm.Speedup.Estimate))
	}
	return strings.Join(kinds, ", ")
}

// replaces reports whether k serves exactly the jobs that old does.
func (k Key) replaces(old Key) bool {
	return slices.Equal(k.Workloads, old.Workloads) && k.MPI.Name == old.MPI.Name && k.Partition == old.Partition &&
		k.Same(old.Conditions, study.SizeAspect) && k.Same(old.Conditions, study.ForJobs...)
}

// lossBy says how e would give up a gain that is published. A search can miss what an earlier one found.
func (c *Catalogue) lossBy(e Entry) (string, error) {
	for _, key := range c.Keys {
		if !e.replaces(key) {
			continue
		}
		old, err := c.Entry(key.ID)
		if err != nil {
			return "", err
		}
		if len(old.Variables) > 0 && (e.Speedup.Estimate == 0 || len(e.Variables) == 0 || c.overallGain(e).High < c.overallGain(old).Low) {
			return fmt.Sprintf("Study %s did not do better than entry %s, which therefore stays. Retest it with `autotune confirm --site`, or replace it with --force.",
				e.Study, old.ID), nil
		}
	}
	return "", nil
}

// overallGain is an entry's speed-up together with that of the entries on top of which it was measured.
func (c *Catalogue) overallGain(e Entry) study.Interval {
	gain, seen := study.Interval{Low: 1, High: 1}, map[string]bool{}
	for err := error(nil); err == nil && !seen[e.ID]; e, err = c.Entry(strings.TrimPrefix(e.Start.Source, sourcePrefix)) {
		seen[e.ID] = true
		gain.Low, gain.High = gain.Low*cmp.Or(e.Speedup.Low, 1), gain.High*cmp.Or(e.Speedup.High, 1)
	}
	return gain
}

func (c *Catalogue) write(e Entry, stored target.Stored) error {
	// Replacing a file could fail a job that has it open over NFS.
	if c.check(entriesFolder, e.ID, entryFile) == nil {
		return nil
	}
	s := stored.Study
	if !stored.Own() {
		s = withoutPrograms(s)
	}
	for _, file := range s.Files {
		if err := c.put([]byte(file.Text), 0o644, entriesFolder, e.ID, filesFolder, file.Name); err != nil {
			return err
		}
	}
	if err := putJSON(c.folder, s, entriesFolder, e.ID, studyFile); err != nil {
		return err
	}
	return putJSON(c.folder, e, entriesFolder, e.ID, entryFile)
}
