package main

import (
	"slices"
	"strings"
	"testing"
)

func TestSubmitSharesOutTheOptions(t *testing.T) {
	for _, c := range []struct{ typed, job, sbatch string }{
		{"--workload cfd --submit --nodes 4 --time 30 -p ib --qos=high -y", "--workload cfd -y", "--time 30 -p ib --qos=high"},
		{"--submit --dry-run -N4 -w cfd -- --account=x -t 5", "-w cfd", "--account=x -t 5"},
		{"resume --submit --nodes=2 --wait old --dir d", "resume old --dir d", "--wait"},
		{"--submit --nodes 2 --hold -- mpirun --time 3 --submit", "-- mpirun --time 3 --submit", "--hold"},
		{"--time 30 -- app --submit", "", ""},
	} {
		a := &app{}
		a.submission.take(newRootCommand(a), strings.Fields(c.typed))
		if s := a.submission; !slices.Equal(s.jobArgs, strings.Fields(c.job)) || !slices.Equal(s.sbatchArgs, strings.Fields(c.sbatch)) {
			t.Errorf("%s: the job gets %q, and sbatch %q", c.typed, s.jobArgs, s.sbatchArgs)
		}
	}
}

func TestSubmitRefusesBeforeQueueing(t *testing.T) {
	for typed, want := range map[string]string{
		"--workload cfd --submit":                       "needs --nodes",
		"--workload cfd --nodes 2":                      "is for --submit",
		"--workload cfd --submit --nodes 2 --hosts a,b": "--nodelist",
		"--workload cfd --submit --nodes 2 --scope all": "add --yes",
		"--workload cfd --submit --nodes 2 --scope ALL": "add --yes",
		"--workload cdf --submit --nodes 2":             `"cdf"`,
	} {
		var out strings.Builder
		if status := run(t.Context(), strings.Fields(typed), strings.NewReader(""), &out, &out); status != 2 || !strings.Contains(out.String(), want) {
			t.Errorf("%s: status %d, %s; want 2 and %q", typed, status, out.String(), want)
		}
	}
}
