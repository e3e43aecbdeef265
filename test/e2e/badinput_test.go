package e2e

import (
	"os"
	"strings"
	"testing"

	"autotune/test/rig"
)

func TestBadInputGetsOneClearMessage(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "broken.yaml", "phases:\n  - pattern: exchange\n    sizez: [8]\n")
	write(t, dir, "knobs.yaml", "knobs: [{env: A, values: [1, 2]}]\n")
	write(t, dir, "file", "")
	write(t, dir, "no-route", "#!/bin/sh\necho \"connect to host $1: No route to host\" >&2\nexit 255\n")
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"", 2, "--workload cfd"},
		{"cfd", 2, "--workload cfd"},
		{"shwo", 2, `did you mean "show"`},
		{"show a b", 2, "show [STUDY]"},
		{"--worklaod cfd", 2, `did you mean "--workload"`},
		{"--runner lab --workload cdf", 2, `did you mean "cfd"`},
		{"--runner lab --workload broken.yaml", 2, "broken.yaml: line 3"},
		{"--runner lab --workload cfd --engine tcp --only rials", 2, `did you mean "rails"`},
		{"--runner lab --workload cfd --trials 0", 2, "--trials 0"},
		{"--runner lab --workload cfd --scope nodes", 2, `did you mean "node"`},
		{"--runner lab --workload cfd --budget 10", 2, "--budget"},
		{"--runner lab --workload cfd --metric x", 2, "for tuning a command"},
		{"--workload cfd --hosts=-oProxyCommand=touch", 2, "-oProxyCommand"},
		{"--workload cfd --hosts n1;touch", 2, "n1;touch"},
		{"--workload cfd --hosts n[1-99999999]", 2, "limit"},
		{"--workload cfd --hosts n1,n2 --rsh ./no-route", 1, "No route to host"},
		{"--knobs missing.yaml -- true", 2, "missing.yaml"},
		{"--knobs knobs.yaml -- ./missing", 2, `cannot run "./missing"`},
		{"--knobs knobs.yaml --metric time -- true", 2, "parentheses"},
		{"--knobs knobs.yaml --dir file/results -- true", 0, "file/results"},
		{"--knobs knobs.yaml --dir failing -- false", 1, "baseline"},
		{"-- true", 2, "--knobs"},
		{"resume", 2, "autotune-results"},
	} {
		result := rig.Run(t, autotune(t, dir, strings.Fields(c.args)...))
		_, message, _ := strings.Cut(result.Stderr, "autotune: ")
		if result.Status == 0 || c.status != 0 && result.Status != c.status || result.Stdout != "" ||
			!strings.Contains(message, c.want) || strings.Contains(message, "autotune: ") {
			t.Errorf("autotune %s: want status %d and %q, got %s", c.args, c.status, c.want, result)
		}
	}
	if _, err := os.Stat(dir + "/autotune-results"); err == nil {
		t.Error("a mistake left a results folder behind")
	}
}
