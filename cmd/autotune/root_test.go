package main

import (
	"strings"
	"testing"
)

func TestVersionAndCompletion(t *testing.T) {
	for _, c := range []struct {
		line           string
		status         int
		stdout, stderr string
	}{
		{"version", 0, versionLine(), ""},
		{"--version", 0, versionLine(), ""},
		{"completion bash", 0, "__start_autotune", ""},
		{"completion --help", 0, "Usage:\n  autotune completion", ""},
		{"completion bsh", 2, "", `did you mean "bash"?`},
		{"completion", 2, "", "choose from bash"},
		{"compare one", 2, "", "the form is: autotune compare STUDY STUDY"},
	} {
		var stdout, stderr strings.Builder
		status := run(t.Context(), strings.Fields(c.line), strings.NewReader(""), &stdout, &stderr)
		if status != c.status || !strings.Contains(stdout.String(), c.stdout) || !strings.Contains(stderr.String(), c.stderr) || status != 0 && stdout.Len() > 0 {
			t.Errorf("%s: status %d, stdout %.200q, stderr %q", c.line, status, &stdout, &stderr)
		}
	}
}
