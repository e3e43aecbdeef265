package mpi

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/google/renameio/v2"

	"autotune/knobs"
)

//go:embed program/step.c
var source []byte

// Build returns the step program for a library. Builds are kept in the user's cache folder,
// where a later job finds them on nodes that have no compiler. compiler is --mpicc.
func Build(ctx context.Context, library *knobs.MPI, compiler string) ([]byte, error) {
	cached := cachePath(library, compiler)
	if program, err := os.ReadFile(cached); err == nil {
		return program, nil
	}
	program, err := compile(ctx, library)
	if err == nil && cached != "" && os.MkdirAll(filepath.Dir(cached), 0o700) == nil {
		_ = renameio.WriteFile(cached, program, 0o700) // without a cache, the next run only builds again
	}
	return program, err
}

func cachePath(library *knobs.MPI, compiler string) string {
	folder, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	id := library.Identity()
	key := sha256.Sum256(fmt.Appendln(nil, string(source), library.Program("mpirun"), compiler, runtime.GOARCH))
	return filepath.Join(folder, "autotune", fmt.Sprintf("step-%s-%s-%x", id.Name, id.Version, key[:8]))
}

func compile(ctx context.Context, library *knobs.MPI) ([]byte, error) {
	compiler, err := library.Compiler(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "autotune-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file, program := filepath.Join(dir, "step.c"), filepath.Join(dir, "step")
	if err := os.WriteFile(file, source, 0o600); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, compiler[0], append(compiler[1:], "-O2", "-o", program, file)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		var said output
		_, _ = said.Write(out)
		return nil, fmt.Errorf("%s cannot build the workload's program (%w); install a C compiler and the development files of %s, or give --mpicc\n%s",
			compiler[len(compiler)-1], err, library, said.complaint())
	}
	return os.ReadFile(program)
}
