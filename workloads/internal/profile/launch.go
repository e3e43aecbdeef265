package profile

import (
	"context"
	_ "embed"
	"fmt"
	"os"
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
	return library.Compile(ctx, "the profiling library", tallySource+wrapSource,
		"-std=gnu11", "-O1", "-fPIC", "-shared", "-Wl,--as-needed,-z,lazy", "-ldl", "-lpthread")
}
