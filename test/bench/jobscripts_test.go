package bench

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"autotune/test/links"
	"autotune/test/rig"
)

// jobScripts are Debian's example cases behind scripts that log to a file, as job.sh.
var jobScripts = []application{
	{"pitzDaily", []string{"simpleFoam", "blockMesh", "decomposePar"}, `
		cp -r /usr/share/doc/openfoam-examples/examples/incompressible/simpleFoam/pitzDaily/. .
		gunzip -rq . || true
		sed -i 's/^endTime .*/endTime 40;/; /^functions/,$d' system/controlDict
		echo 'FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }
			numberOfSubdomains 2; method simple; coeffs { n (2 1 1); }' >system/decomposeParDict
		export WM_PROJECT_DIR=/usr/share/openfoam
		blockMesh && decomposePar
		printf '#!/bin/sh\nexport WM_PROJECT_DIR=/usr/share/openfoam\nmpirun -x WM_PROJECT_DIR -H tb1,tb2 simpleFoam -parallel >log 2>&1\n' >job.sh
		chmod +x job.sh`, "./job.sh"},
	lammpsScript,
	{"GROMACS", []string{"gmx", "gmx_mpi"}, `
		gmx solvate -cs spc216 -box 2.6 -o water.gro
		printf '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n[ system ]\nwater\n[ molecules ]\nSOL %d\n' $(grep -c OW water.gro) >topol.top
		printf 'nsteps = 600\ndt = 0.001\ncoulombtype = PME\nrcoulomb = 0.9\nrvdw = 0.9\ntcoupl = v-rescale\ntc-grps = System\ntau-t = 0.1\nref-t = 300\n' >md.mdp
		gmx grompp -f md.mdp -c water.gro -p topol.top -o md.tpr -maxwarn 5
		printf '#!/bin/sh\nmpirun -H tb1,tb2 gmx_mpi mdrun -s md.tpr -ntomp 1 -nobackup -notunepme -dlb no -noconfout >log 2>&1\n' >job.sh
		chmod +x job.sh`, "./job.sh"},
}

// lammpsScript takes its number of steps as an argument.
var lammpsScript = application{"LAMMPS", []string{"lmp"}, `
	sed 's/^run.*/run ${steps}/' /usr/share/lammps/examples/melt/in.melt >in.melt
	printf '#!/bin/sh\nmpirun -H tb1,tb2 lmp -in in.melt -var steps ${1:-1000} -log none >log 2>&1\n' >job.sh
	chmod +x job.sh`, "./job.sh"}

// byHand are the settings that someone who knows the testbed would try.
var byHand = []string{
	"export OMPI_MCA_btl_tcp_if_include=hs0",
	"export OMPI_MCA_btl_tcp_if_include=hs0,hs1",
	"export OMPI_MCA_btl_tcp_if_include=hs0 OMPI_MCA_btl_tcp_eager_limit=1048576",
	"export OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any UCX_NET_DEVICES=hs0",
}

type jobStudy struct {
	Verdict, Objective string
	Speedup            struct{ Estimate, Low, High float64 }
	Best               map[string]string
	Runs               int    `json:"command_runs"`
	EnvFile            string `json:"env_file"`
	took               time.Duration
}

// tuneJob gives each study a folder of its own, so that none takes hints from another.
func (bed applicationBed) tuneJob(seed int, rest string) (s jobStudy) {
	began := time.Now()
	bed.autotune(&s, fmt.Sprintf("--json --hosts tb[1-2] --dir study%d --seed %[1]d %s", seed, rest))
	s.took = time.Since(began)
	fmt.Printf("%s %d: %s %.3f in %d runs and %.0f s: %v\n", bed.app.name, seed, s.Verdict, s.Speedup.Estimate, s.Runs, s.took.Seconds(), s.Best)
	return s
}

// speedups times the whole job after each prelude, in interleaved runs beside the untuned job.
func (bed applicationBed) speedups(preludes []string) []float64 {
	ratios := bed.overFirst(rig.Must(bed.b, bed.Command("tb0", "bash", "-ec", bed.rounds(append([]string{":"}, preludes...)...))).Stderr, len(preludes)+1)[1:]
	for i := range ratios {
		ratios[i] = 1 / ratios[i]
		fmt.Printf("%s: %.3fx with %s\n", bed.app.name, ratios[i], preludes[i])
	}
	return ratios
}

// checked returns the whole job's speed-up with each study's job.env, and with each of the other preludes.
func (bed applicationBed) checked(studies []jobStudy, others []string) (ofStudies, ofOthers []float64) {
	preludes, places := slices.Clone(others), map[string]int{}
	for _, s := range studies {
		if _, seen := places[fmt.Sprint(s.Best)]; !seen && s.Verdict == "improved" {
			places[fmt.Sprint(s.Best)] = len(preludes)
			preludes = append(preludes, ". "+s.EnvFile)
		}
	}
	ratios := bed.speedups(preludes)
	for _, s := range studies {
		ratio := 1.0
		if s.Verdict == "improved" {
			ratio = ratios[places[fmt.Sprint(s.Best)]]
		}
		ofStudies = append(ofStudies, ratio)
	}
	return ofStudies, ratios[:len(others)]
}

func openApplication(b *testing.B, app application) applicationBed {
	rig.Need(b, append(app.programs, "mpirun", "mpicc")...)
	bed := applicationBed{rig.NewTestbed(b, 2), b, app}
	rig.Must(b, bed.Command("tb0", "sh", "-ec", app.prepare))
	rig.Binary(b)
	return bed
}

// BenchmarkJobScripts tunes each job once for each iteration, with no flag but the hosts.
func BenchmarkJobScripts(b *testing.B) {
	for _, app := range jobScripts {
		b.Run(app.name, func(b *testing.B) {
			bed := openApplication(b, app)
			var studies []jobStudy
			for b.Loop() {
				studies = append(studies, bed.tuneJob(len(studies)+1, "-- ./job.sh"))
			}
			tuned, manual := bed.checked(studies, byHand)
			var improved, most, reached float64
			for i, s := range studies {
				if most = max(most, float64(s.Runs)); s.Verdict == "improved" {
					improved++
				}
				if tuned[i]-1 >= 0.8*(slices.Max(manual)-1) {
					reached++
				}
			}
			b.ReportMetric(improved, "improved")
			b.ReportMetric(reached, "with-80%-of-hand")
			b.ReportMetric(most, "most-runs")
			b.ReportMetric(middleOf(tuned), "median-speedup")
			b.ReportMetric(slices.Max(manual), "by-hand")
		})
	}
}

// BenchmarkJobWindow tunes a LAMMPS job of over two hours, and sets each claim beside short whole runs.
// After start-up, the job gains only if the management network is slow enough to hold it back.
func BenchmarkJobWindow(b *testing.B) {
	for _, rate := range []string{"1gbit", "100mbit"} {
		b.Run("eth0="+rate, func(b *testing.B) {
			bed := openApplication(b, lammpsScript)
			links.ShapeAll(b, bed.Testbed, 2, "eth0", rate)
			tuneInWindows(b, bed)
		})
	}
}

func tuneInWindows(b *testing.B, bed applicationBed) {
	var studies []jobStudy
	var longest, off, improved float64
	for b.Loop() {
		s := bed.tuneJob(len(studies)+1, "--window 2s -- ./job.sh 10000000")
		studies, longest = append(studies, s), max(longest, s.took.Seconds())
		for _, node := range []string{"tb0", "tb1", "tb2"} {
			if left := bed.Processes(node); len(left) > 0 || s.Objective != "window" {
				b.Errorf("objective %s; left on %s: %v", s.Objective, node, left)
			}
		}
	}
	bed.app.command += " 5000"
	whole, _ := bed.checked(studies, nil)
	for i, s := range studies {
		if s.Verdict == "improved" {
			improved, off = improved+1, max(off, math.Abs(s.Speedup.Estimate/whole[i]-1))
		}
	}
	b.ReportMetric(improved, "improved")
	b.ReportMetric(longest, "longest-s")
	b.ReportMetric(100*off, "%-claim-off-at-most")
}

// BenchmarkJobInertKnobs counts the gains that studies of a short MPI job claim from variables that nothing reads.
func BenchmarkJobInertKnobs(b *testing.B) {
	bed := openApplication(b, application{"inert", []string{"mpirun.mpich"}, `
		mpicc.mpich -o steps ` + rig.Path("test", "e2e", "testdata", "steps.c") + `
		printf '#!/bin/sh\nmpirun.mpich -hosts tb1,tb2 ./steps 200 10000 200 >log 2>&1\n' >job.sh
		chmod +x job.sh`, "./job.sh"})
	knobs := "knobs:\n  - {env: INERT_A, values: [a, b, c]}\n  - {env: INERT_B, range: [1, 64], log: true}\n  - {env: INERT_C, values: [x, y]}\n"
	if err := os.WriteFile(filepath.Join(bed.Dir, "inert.yaml"), []byte(knobs), 0o644); err != nil {
		b.Fatal(err)
	}
	var studies, claims int
	for b.Loop() {
		if studies++; bed.tuneJob(studies, "--knobs inert.yaml --only INERT_* --trials 24 -- ./job.sh").Verdict == "improved" {
			claims++
		}
	}
	b.ReportMetric(float64(claims), "false-gains")
}
