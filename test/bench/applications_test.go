package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"autotune/test/rig"
)

var (
	applicationLength = flag.Int("application-length", 50, "length of each run: icoFoam makes this many time steps, and LAMMPS 40 times as many")
	applicationRounds = flag.Int("application-rounds", 9, "interleaved rounds of runs behind each ratio of the application benchmarks")
)

// application is one of Debian's example cases, sized to run for a few seconds on two nodes.
type application struct {
	name     string
	programs []string
	prepare  string
	command  string
}

var applications = []application{
	{"icoFoam", []string{"icoFoam", "blockMesh", "decomposePar"}, `
		cp -r /usr/share/doc/openfoam-examples/examples/incompressible/icoFoam/cavity/cavity/. .
		sed -i 's/(20 20 1)/(100 100 1)/' system/blockMeshDict
		sed -i 's/^deltaT .*/deltaT 0.001;/; s/^endTime .*/endTime '$1'e-3;/; s/^writeInterval .*/writeInterval 1000;/' system/controlDict
		echo 'FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }
			numberOfSubdomains 2; method simple; coeffs { n (2 1 1); }' >system/decomposeParDict
		export WM_PROJECT_DIR=/usr/share/openfoam
		blockMesh && decomposePar`,
		"mpirun -H tb1,tb2 env WM_PROJECT_DIR=/usr/share/openfoam icoFoam -parallel"},
	{"LAMMPS", []string{"lmp"}, `
		sed 's/^run.*/run '$((40 * $1))/ /usr/share/lammps/examples/melt/in.melt >in.melt`,
		"mpirun -H tb1,tb2 lmp -in in.melt -log none"},
}

type applicationBed struct {
	*rig.Testbed
	b   *testing.B
	app application
}

func eachApplication(b *testing.B, measure func(applicationBed)) {
	for _, app := range applications {
		b.Run(app.name, func(b *testing.B) {
			rig.Need(b, append(app.programs, "mpirun", "mpicc")...)
			bed := applicationBed{rig.NewTestbed(b, 2), b, app}
			rig.Must(b, bed.Command("tb0", "sh", "-ec", app.prepare, "sh", strconv.Itoa(*applicationLength)))
			rig.Binary(b)
			for b.Loop() {
				measure(bed)
			}
		})
	}
}

// autotune runs the words of a command line, and decodes the result.
func (bed applicationBed) autotune(result any, line string) {
	argv := append([]string{rig.Binary(bed.b)}, strings.Fields(line)...)
	if err := json.Unmarshal([]byte(rig.Must(bed.b, bed.Command("tb0", argv...)).Stdout), result); err != nil {
		bed.b.Fatal(err)
	}
}

// rounds is a script that times the application once after each prelude, in an order that rotates.
func (bed applicationBed) rounds(preludes ...string) string {
	script := "TIMEFORMAT='wall %R'\nexport LC_ALL=C\n"
	for round := range *applicationRounds {
		for i := range preludes {
			script += fmt.Sprintf("(%s; time %s >log 2>&1)\n", preludes[(round+i)%len(preludes)], bed.app.command)
		}
	}
	return script
}

// overFirst reads the output of rounds, and returns the median ratio of each prelude's time to the first's.
func (bed applicationBed) overFirst(output string, preludes int) (ratios []float64) {
	var times []float64
	for line := range strings.Lines(output) {
		if text, found := strings.CutPrefix(strings.TrimSpace(line), "wall "); found {
			wall, _ := strconv.ParseFloat(text, 64)
			times = append(times, wall)
		}
	}
	if len(times) != preludes**applicationRounds {
		bed.b.Fatalf("%d timed runs in:\n%s", len(times), output)
	}
	for prelude := range preludes {
		var own []float64
		for round := range *applicationRounds {
			at := func(p int) float64 { return times[round*preludes+(p+preludes-round%preludes)%preludes] }
			own = append(own, at(prelude)/at(0))
		}
		ratios = append(ratios, middleOf(own))
	}
	return ratios
}

func middleOf(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

type applicationProfile struct {
	Elapsed       float64 `json:"elapsed_seconds"`
	InMPI         float64 `json:"mpi_seconds"`
	Communication float64 `json:"communication_seconds"`
	StandIn       struct {
		Seconds float64
		Step    float64 `json:"step_seconds"`
	} `json:"stand_in"`
	Notes []string
}

func (bed applicationBed) profile() (p applicationProfile) {
	if bed.autotune(&p, "profile --json --hosts tb[1-2] --output app.yaml -- "+bed.app.command); p.StandIn.Seconds == 0 {
		bed.b.Fatal(p.Notes)
	}
	return p
}

// BenchmarkApplicationStandIn sets the stand-in's time beside the program's own, as the median of five profiles.
func BenchmarkApplicationStandIn(b *testing.B) {
	eachApplication(b, func(bed applicationBed) {
		figures := map[string][]float64{}
		for range 5 {
			p := bed.profile()
			for unit, value := range map[string]float64{
				"standin/mpi": p.StandIn.Seconds / p.InMPI, "standin/communication": p.StandIn.Seconds / p.Communication,
				"mpi/run": p.InMPI / p.Elapsed, "s/run": p.Elapsed, "s/step": p.StandIn.Step,
			} {
				figures[unit] = append(figures[unit], value)
			}
		}
		for unit, values := range figures {
			bed.b.ReportMetric(middleOf(values), unit)
		}
		bed.b.Logf("standin/mpi: %.2f", figures["standin/mpi"])
	})
}

// BenchmarkApplicationShim sets the wall time of mpirun with the shim beside that without, within one profile.
func BenchmarkApplicationShim(b *testing.B) {
	eachApplication(b, func(bed applicationBed) {
		script := bed.rounds("unset LD_PRELOAD OMPI_MCA_mca_base_env_list", ":")
		result := rig.Must(bed.b, bed.Command("tb0", rig.Binary(bed.b), "profile", "--hosts", "tb[1-2]", "--output", "app.yaml", "--", "bash", "-ec", script))
		if shimmed := fmt.Sprintf("ran %d MPI programs", *applicationRounds); *applicationRounds > 1 && !strings.Contains(result.Stdout, shimmed) {
			bed.b.Fatalf("want the shim in exactly half of the runs: %s", result)
		}
		bed.b.ReportMetric(bed.overFirst(result.Stderr, 2)[1], "shim/plain")
	})
}
