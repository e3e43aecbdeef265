package profile

import (
	"errors"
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
			shim := buildShim(t, name, t.TempDir())
			for _, binding := range []string{"HEADER", "MODULE", "F08"} {
				program := filepath.Join(t.TempDir(), "halo")
				rig.Must(t, exec.Command("mpif90."+name, "-D"+binding, "-o", program, "testdata/halo.F90"))
				for _, r := range recordPair(t, name, shim, program) {
					want := fmt.Sprint([]flow{{tally: tally{12, 40, 160000}, To: 1 - r.Rank, Alone: 40}}, []collective{{tally{4, 40, 640}, step.Allreduce}})
					if got := fmt.Sprint(r.Flows, r.Collectives); got != want || r.InMPI <= 0 || r.InMPI > r.Elapsed {
						t.Errorf("%s: got %s in %v of %v, want %s", binding, got, r.InMPI, r.Elapsed, want)
					}
				}
			}
		})
	}
}

// The shim must bring no MPI into a launcher's ssh, and still find one that the program loads late, as Python does.
func TestTheLibraryIsTheProgramsOwn(t *testing.T) {
	for _, name := range []string{"openmpi", "mpich"} {
		rig.Need(t, "cc", "mpirun."+name, "mpicc."+name)
		dir := t.TempDir()
		shim, module, loader := buildShim(t, name, dir), filepath.Join(dir, "module.so"), filepath.Join(dir, "loader")
		if loaded := rig.Must(t, exec.Command("env", "LD_PRELOAD="+shim, "cat", "/proc/self/maps")).Stdout; strings.Contains(loaded, "libmpi") {
			t.Errorf("cat has loaded %s:\n%s", name, loaded)
		}
		rig.Must(t, exec.Command("mpicc."+name, "-DMODULE", "-shared", "-fPIC", "-o", module, "testdata/late.c"))
		rig.Must(t, exec.Command("cc", "-o", loader, "testdata/late.c", "-ldl"))
		for _, r := range recordPair(t, name, shim, loader, module) {
			if len(r.Collectives) != 1 || len(r.Flows) != 1 {
				t.Errorf("%s: %+v", name, r)
			}
		}
	}
}

func buildShim(t *testing.T, name, dir string) (shim string) {
	t.Helper()
	library, err := knobs.DetectMPI(t.Context(), knobs.MPIRequest{Launcher: "mpirun." + name})
	if err != nil {
		t.Fatal(err)
	}
	built, err := build(t.Context(), library)
	shim = filepath.Join(dir, "shim.so")
	if err = errors.Join(err, os.WriteFile(shim, built, 0o700)); err != nil {
		t.Fatal(err)
	}
	return shim
}

// recordPair runs a program as two ranks, and returns the records of that run.
func recordPair(t *testing.T, name, shim string, program ...string) []record {
	t.Helper()
	own := filepath.Join(t.TempDir(), "shim.so")
	if err := os.Link(shim, own); err != nil {
		t.Fatal(err)
	}
	rig.Must(t, exec.Command("env", append([]string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_rmaps_base_oversubscribe=1",
		"mpirun." + name, "-np", "2", "env", "LD_PRELOAD=" + own}, program...)...))
	records, err := readRecords(own, func(string) bool { return true })
	if err != nil || len(records) != 2 {
		t.Fatalf("%s: %d records, %v", program, len(records), err)
	}
	return records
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
