package mpi

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"autotune/internal/usage"
)

// The order matters: MVAPICH's tools also mention MPICH, and both have Hydra's banner.
var banners = []struct {
	name    string
	pattern *regexp.Regexp
}{
	{openMPI, regexp.MustCompile(`\((?:Open MPI|OpenRTE)\) v?(\d+(?:\.\d+)*)`)},
	{intelMPI, regexp.MustCompile(`Intel\(R\) MPI Library.*?Version (\d+(?:\.\d+)*)(?: Update (\d+))?`)},
	{mvapich, regexp.MustCompile(`MVAPICH2?(?:-\w+)?(?: Version)?[ \t:]+(\d+(?:\.\d+)*)`)},
	{mpich, regexp.MustCompile(`(?:MPICH Version|HYDRA build details:\s+Version)[ \t:]+(\d+(?:\.\d+)*)`)},
}

var (
	deviceLine    = regexp.MustCompile(`(?m)(?:Device[ \t]*:[ \t]*|--with-device=)(ch\d:[a-z, ]+)`)
	componentLine = regexp.MustCompile(`(?m)^mca:((?:pml|btl|mtl|coll):\w+):version:`)
)

func parseBanner(text string) (name, version string) {
	for _, b := range banners {
		if match := b.pattern.FindStringSubmatch(text); match != nil {
			return b.name, strings.TrimSuffix(strings.Join(match[1:], "."), ".")
		}
	}
	return "", ""
}

// parseDevices returns the network modules of an MPICH build, the default first.
func parseDevices(text string) []string {
	match := deviceLine.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	return strings.FieldsFunc(match[1][len("ch4:"):], func(r rune) bool { return r == ',' || r == ' ' })
}

// identify asks a launcher, and the programs beside it, what they belong to.
func (l *Library) identify(ctx context.Context, launcher string) error {
	l.folders, l.parts = foldersOf(launcher), nil
	text := ask(ctx, launcher, "--version")
	l.name, l.version = parseBanner(text)
	if l.name == mpich || filepath.Base(launcher) == "mpirun_rsh" {
		text = ask(ctx, l.Program("mpichversion")) + ask(ctx, l.Program("mpiname"), "-a") + text
		l.name, l.version = parseBanner(text)
		l.parts = parseDevices(text)
	}
	if l.name == "" {
		first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
		return usage.Errorf("cannot tell which MPI %s belongs to: with --version it printed %.200q; name it with --mpi NAME:VERSION", launcher, first)
	}
	// A site's wrapper has none of the library's programs beside it, but the launcher that it calls does.
	if inner := launcherIn(commandsIn([]string{launcher})[1:]); inner != nil && l.name != intelMPI {
		l.folders = append(l.folders, foldersOf(absolute(inner[0]))...)
	}
	if l.name == openMPI {
		for _, match := range componentLine.FindAllStringSubmatch(ask(ctx, l.Program("ompi_info"), "--parsable"), -1) {
			l.parts = append(l.parts, match[1])
		}
		l.parts = slices.Compact(l.parts)
	}
	return nil
}

// identifyBehindSrun finds a library for srun, which belongs to none: that of --mpicc, else
// the one on PATH that the command's program is linked with.
func (l *Library) identifyBehindSrun(ctx context.Context) error {
	candidates := []string{"mpirun", "mpiexec", "mpirun.openmpi", "mpirun.mpich"}
	if l.compiler != "" {
		compiler := absolute(l.compiler)
		candidates = slices.Insert(candidates, 0, filepath.Join(filepath.Dir(compiler), "mpirun"+filepath.Ext(compiler)))
	}
	linked := linkedLibraries(l.typed)
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err == nil && l.identify(ctx, absolute(path)) == nil && (linked == nil || slices.Contains(linked, l.name)) {
			return nil
		}
	}
	return fmt.Errorf("%w behind srun: no mpirun on PATH fits; load the program's MPI module, or give --mpi NAME:VERSION", ErrNone)
}

// linkedLibraries names the libraries that the first MPI program among the words can run with.
func linkedLibraries(commands [][]string) []string {
	for _, word := range slices.Concat(commands...) {
		path, err := exec.LookPath(word)
		if err != nil {
			continue
		}
		file, err := elf.Open(path)
		if err != nil {
			continue
		}
		needed, _ := file.ImportedLibraries()
		file.Close()
		for _, soname := range needed {
			switch soname {
			case "libmpi.so.40", "libmpi.so.20":
				return []string{openMPI}
			case "libmpich.so.12":
				return []string{mpich}
			case "libmpi.so.12", "libmpi.so.0":
				return []string{mpich, intelMPI, mvapich}
			}
		}
	}
	return nil
}

// ask returns whatever a program prints. One that is missing or fails has simply said little.
func ask(ctx context.Context, program string, args ...string) string {
	if program == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "LC_ALL=C", pathWith(filepath.Dir(program)))
	cmd.WaitDelay = time.Second
	out, _ := cmd.CombinedOutput()
	return string(out)
}

// pathWith serves Intel's mpirun, a script that looks for its own parts on PATH.
func pathWith(folder string) string {
	return "PATH=" + folder + string(filepath.ListSeparator) + os.Getenv("PATH")
}
