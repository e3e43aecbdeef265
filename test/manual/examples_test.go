package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"autotune/test/rig"
)

// runAsWritten runs a block of the manual on the head node, with the built binary on PATH.
func runAsWritten(t *testing.T, bed *rig.Testbed, block string) string {
	t.Helper()
	path := filepath.Dir(rig.Binary(t)) + ":" + os.Getenv("PATH")
	result := rig.Must(t, bed.Command("tb0", "env", "PATH="+path, "bash", "-ec", block))
	t.Logf("%s\n%s", block, result.Stdout)
	return result.Stdout
}

func TestTheWorkedExamplesRun(t *testing.T) {
	rig.Need(t, "mpirun", "mpicc")
	bed := rig.NewTestbed(t, 4)
	if err := os.Symlink(rig.Path("examples"), filepath.Join(bed.Dir, "examples")); err != nil {
		t.Fatal(err)
	}
	answers := []string{"Phases", "by rail count", "Scaling", "Overlap", "The same pattern alone"}
	blocks := shellBlocks(t, rig.Path("docs", "questions.md"))
	if len(blocks) != len(answers) {
		t.Fatalf("%d examples for %d questions", len(blocks), len(answers))
	}
	for i, block := range blocks {
		if output := runAsWritten(t, bed, block); !strings.Contains(strings.ToLower(output), strings.ToLower(answers[i])) {
			t.Errorf("example %d does not show %q", i+1, answers[i])
		}
	}
}
