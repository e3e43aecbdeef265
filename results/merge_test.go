package results_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"autotune/internal/study"
	"autotune/test/report/sample"
	"autotune/test/rig"
)

func merging(name string, merge study.Merge) study.Variable {
	return study.Variable{Name: name, Merge: &merge}
}

// Each draw is one variable with a rule, and the value that it has where the file is loaded.
func TestEachFormatMergesAsTheTrialsDid(t *testing.T) {
	list := func(separator string, entries ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfNDistinct(rapid.SampledFrom(entries), 0, 3, rapid.ID), func(e []string) string { return strings.Join(e, separator) })
	}
	layers, carried := list(",", "tcp", "sm", "rc_x", "dc", "dc_mlx5", "cuda_copy"), []string{"A", "B", "STALE", "NARROWED"}
	rules := []struct {
		merge study.Merge
		now   *rapid.Generator[string]
	}{
		{study.Merge{Rule: study.Select, Without: []string{"tcp"}}, layers},
		{study.Merge{Rule: study.Select, Entries: []string{"tcp"}, Base: "^tcp"}, rapid.SampledFrom([]string{"", "all", "^tcp", "^tcp,ud", "rc,sm"})},
		{study.Merge{Rule: study.Select, Entries: []string{"rc"}, Without: []string{"tcp", "dc_mlx5"}}, layers},
		{study.Merge{Rule: study.Select, Entries: []string{"rc"}, Without: []string{"dc_mlx5"}}, rapid.Map(layers, func(l string) string { return "^knem," + l })},
		{study.Merge{Rule: study.AddEntries, Entries: []string{"inter:9"}, Base: "intra:auto,inter:auto"}, list(",", "8k", "intra:1", "inter:2")},
		{study.Merge{Rule: study.AddEntries, Entries: []string{"lo", "eth0"}, Without: []string{"hs0"}}, list(",", "lo", "hs0", "hs01", "10.0.0.0/8")},
		{study.Merge{Rule: study.ListVariables, Entries: carried, Separator: ";"}, list(";", "A=old", "AA", "STALE", "C=x y", "D=$HOME*")},
		{study.Merge{Rule: study.WrapDaemon, Entries: carried, Base: "orted"}, rapid.SampledFrom([]string{"", "orted", "box run orted", "env -u STALE A=1 B=x=y orted"})},
	}
	s := sample.Improved(20)
	s.Variables = []study.Variable{{Name: "A", Value: "1"}, {Name: "B", Value: "x=y"}, {Name: "STALE", Remove: true}}
	now := map[string]string{"SLURM_EXPORT_ENV": "none", "SRUN_EXPORT_ENV": "X,ALL", "RIVAL1": "lo"}
	for i := range 4 * len(rules) {
		name := fmt.Sprint("M", i)
		s.Variables, now[name] = append(s.Variables, merging(name, rules[i%len(rules)].merge)), rules[i%len(rules)].now.Example(i)
	}
	for _, n := range []string{"1", "2"} {
		rival := merging("RIVAL"+n, study.Merge{Rule: study.AddEntries, Entries: []string{"eth0"}})
		s.Variables = append(s.Variables, merging("USUAL"+n, study.Merge{Rule: study.Replace, Entries: []string{"hs0"}, Instead: &rival}))
	}
	var env []string
	for name, value := range now {
		env = append(env, name+"="+value)
	}
	want := study.Resolve(s.Variables, study.Surroundings{Getenv: func(name string) string { return now[name] }})
	for _, c := range consumers {
		if c.format == "dotenv" {
			continue
		}
		t.Run(c.String(), func(t *testing.T) {
			got, warnings := c.load(t, s, env...)
			for _, v := range want {
				if got[v.Name] != v.Value {
					t.Errorf("%s was %q and is %q, want %q", v.Name, now[v.Name], got[v.Name], v.Value)
				}
			}
			if got["RIVAL1"] != "lo,eth0" || got["USUAL1"]+got["RIVAL2"] != "" || warnings != "" {
				t.Errorf("rivals: %q; warned: %s", []string{got["USUAL1"], got["RIVAL1"], got["USUAL2"], got["RIVAL2"]}, warnings)
			}
			if !strings.HasPrefix(got["SLURM_EXPORT_ENV"], "A,B,M0,") || got["SRUN_EXPORT_ENV"] != "X,ALL" {
				t.Errorf("srun exports %q and %q", got["SLURM_EXPORT_ENV"], got["SRUN_EXPORT_ENV"])
			}
		})
	}
}

func TestAFileIsFoundBesideTheMovedSettings(t *testing.T) {
	s := sample.Improved(20)
	s.Variables = []study.Variable{{Name: "RULES", Value: "rules.txt"}}
	s.Files = []study.JobFile{{Variable: "RULES", Name: "rules.txt", Text: "the rules"}}
	for _, c := range consumers {
		if c.format == "dotenv" {
			continue
		}
		t.Run(c.String(), func(t *testing.T) {
			got, warnings := c.load(t, s)
			if text, err := os.ReadFile(got["RULES"]); string(text) != "the rules" || !filepath.IsAbs(got["RULES"]) {
				t.Errorf("%q: %v; warned: %s", got["RULES"], err, warnings)
			}
		})
	}
	gone := exec.Command("bash", "-euc", envText(s, "sh")+`echo "${RULES-unset}"`)
	if ran := rig.Must(t, gone); ran.Stdout != "unset\n" || !strings.Contains(ran.Stderr, "rules.txt is gone") {
		t.Errorf("without the file: %s", ran)
	}
}

func TestEveryFormatListsTheHarms(t *testing.T) {
	s := sample.Improved(20)
	s.Conclusion.Harms = []study.Harm{{Pattern: "alltoall", Size: 65536}}
	s.Conclusion.Harms[0].Speedup.Estimate = 0.5
	for _, c := range consumers {
		rig.WantText(t, envText(s, c.format), "alltoall")
	}
}
