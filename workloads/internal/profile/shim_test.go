package profile

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"autotune/knobs"
	"autotune/test/rig"
	"autotune/workloads/internal/step"
)

// Open MPI's Fortran bindings go round the C entry points and MPICH's through them. Either way a call counts once.
func TestFortranBindings(t *testing.T) {
	for _, name := range []string{"openmpi", "mpich"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Need(t, "gfortran", "mpirun."+name, "mpif90."+name)
			library, err := knobs.DetectMPI(t.Context(), knobs.MPIRequest{Launcher: "mpirun." + name})
			if err != nil {
				t.Fatal(err)
			}
			built, err := build(t.Context(), library)
			if err != nil {
				t.Fatal(err)
			}
			for _, binding := range []string{"HEADER", "MODULE", "F08"} {
				dir := t.TempDir()
				shim, program := filepath.Join(dir, "shim.so"), filepath.Join(dir, "halo")
				if err := os.WriteFile(shim, built, 0o700); err != nil {
					t.Fatal(err)
				}
				rig.Must(t, exec.Command("mpif90."+name, "-D"+binding, "-o", program, "testdata/halo.F90"))
				rig.Must(t, exec.Command("env", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_rmaps_base_oversubscribe=1",
					"mpirun."+name, "-np", "2", "env", "LD_PRELOAD="+shim, program))
				records, err := readRecords(shim, func(string) bool { return true })
				if err != nil || len(records) != 2 {
					t.Fatalf("%s: %d records, %v", binding, len(records), err)
				}
				for _, r := range records {
					want := fmt.Sprint([]flow{{tally: tally{12, 40, 160000}, To: 1 - r.Rank, Alone: 40}}, []collective{{tally{4, 40, 640}, step.Allreduce}})
					if got := fmt.Sprint(r.Flows, r.Collectives); got != want || r.InMPI <= 0 || r.InMPI > r.Elapsed {
						t.Errorf("%s: got %s in %v of %v, want %s", binding, got, r.InMPI, r.Elapsed, want)
					}
				}
			}
		})
	}
}

func TestFullTablesLoseNothing(t *testing.T) {
	rig.Need(t, "mpicc")
	driver, err := os.ReadFile("testdata/tables.c")
	if err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(t.TempDir(), "tables")
	compile := exec.Command("mpicc", "-o", program, "-x", "c", "-", "-ldl")
	compile.Stdin = strings.NewReader(tallySource + string(driver))
	rig.Must(t, compile)
	r, err := parseRecord([]byte(rig.Must(t, exec.Command(program)).Stdout))
	if err != nil {
		t.Fatal(err)
	}
	messages := 0.0
	for _, f := range r.Flows {
		messages += f.Count
	}
	if messages != 99999 || len(r.Flows) > 4200 || total(r.Epochs) != r.InMPI || len(r.Epochs) > 16384 || r.Epochs[0] != r.Epochs[len(r.Epochs)-2] {
		t.Errorf("%v messages in %d flows; %v of %v in %d epochs", messages, len(r.Flows), total(r.Epochs), r.InMPI, len(r.Epochs))
	}
}
