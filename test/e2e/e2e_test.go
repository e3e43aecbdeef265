// Package e2e drives the built binary as its users do.
package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"autotune/test/rig"
)

// summary has the keys that --json promises.
type summary struct {
	Format                            int
	Study, Verdict, Objective, Engine string
	Trials, PPN                       int
	Hosts                             []string
	Lab                               bool
	Speedup                           struct{ Estimate, Low, High float64 }
	Best                              map[string]string
	EnvFile                           string `json:"env_file"`
}

func autotune(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(rig.Binary(t), args...)
	cmd.Dir = dir
	return cmd
}

func summarise(t *testing.T, cmd *exec.Cmd) (summary, rig.Result) {
	t.Helper()
	var s summary
	result := rig.Must(t, cmd)
	if err := json.Unmarshal([]byte(result.Stdout), &s); err != nil {
		t.Fatalf("%v: %s", err, result)
	}
	return s, result
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, elem ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(elem...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// interruptAt sends Ctrl-C's signal once a line of progress has the mark, and returns the rest of stderr.
func interruptAt(t *testing.T, cmd *exec.Cmd, mark string) string {
	t.Helper()
	pipe, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stderr := bufio.NewReader(pipe)
	for seen := ""; !strings.Contains(seen, mark); {
		line, err := stderr.ReadString('\n')
		if seen += line; err != nil {
			t.Fatalf("the run ended before %q:\n%s", mark, seen)
		}
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	rest, _ := io.ReadAll(stderr)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("ended with %s:\n%s", cmd.ProcessState, rest)
	}
	return string(rest)
}
