package profile

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"autotune/internal/study"
	"autotune/knobs"
	"autotune/runners"
)

var (
	//go:embed shim/tally.c
	tallySource string
	//go:embed shim/wrap.c
	wrapSource string
)

// Record runs a job once with the shim preloaded. A job that fails or is interrupted may still have made a whole run.
func Record(ctx context.Context, cluster *runners.Cluster, library *knobs.MPI, job runners.Job) (run *Run, status int, err error) {
	built, err := build(ctx, library)
	if err != nil {
		return nil, 0, err
	}
	shim, err := cluster.Put(ctx, "profile.so", built)
	if err != nil {
		return nil, 0, err
	}
	if strings.ContainsAny(shim, " :;") {
		return nil, 0, fmt.Errorf("LD_PRELOAD cannot name %q; give a --remote-dir without spaces or colons", shim)
	}
	if job.Env, err = library.Environment(ctx, cluster); err != nil {
		return nil, 0, err
	}
	preload, _ := library.Export([]study.Variable{{Name: "LD_PRELOAD", Value: strings.TrimSuffix(shim+":"+os.Getenv("LD_PRELOAD"), ":")}})
	job.Env = append(job.Env, preload...)
	if status, err = cluster.Launch(ctx, job); err != nil && ctx.Err() == nil {
		return nil, status, err
	}
	records, err := collect(context.WithoutCancel(ctx), cluster, shim)
	if err != nil {
		return nil, status, err
	}
	run, err = longestRun(records)
	return run, status, err
}

func build(ctx context.Context, library *knobs.MPI) ([]byte, error) {
	compiler, err := library.Compiler(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "autotune-shim-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	source, shim := filepath.Join(dir, "shim.c"), filepath.Join(dir, "shim.so")
	if err := os.WriteFile(source, []byte(tallySource+wrapSource), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, compiler[0], append(compiler[1:], "-std=gnu11", "-O1", "-fPIC", "-shared", "-Wl,--as-needed,-z,lazy", "-o", shim, source, "-ldl", "-lpthread")...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s cannot build the profiling library (%w); install a C compiler and the development files of %s, or give --mpicc\n%.2000s",
			compiler[len(compiler)-1], err, library, out)
	}
	return os.ReadFile(shim)
}
