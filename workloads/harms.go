package workloads

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/workloads/internal/step"
)

// SweepsHarms reports whether Harms measures anything: only an MPI library reads the settings that are exported.
func (b *Bench) SweepsHarms() bool { return b.traits().Library != nil }

// Harms sets a resolved configuration beside the current environment, on messages of all sizes, between and within
// nodes, and on the main collectives. It returns each confirmed slowdown of over 10%. Later calls reuse the runs of the
// current environment. The error is a *study.Fault if the configuration's runs fail or hang.
func (b *Bench) Harms(ctx context.Context, config space.Config, extra []study.Variable) ([]study.Harm, error) {
	if len(b.Job(config, extra).Variables) == 0 {
		return nil, nil
	}
	return b.harms(ctx, step.Settings{Config: config, Extra: extra}, step.Settings{})
}

// HarmsOf is Harms for a job that the bench's own knobs did not make, such as a command's.
// current holds the variables that go with the current settings.
func (b *Bench) HarmsOf(ctx context.Context, tuned study.Job, current []study.Variable) ([]study.Harm, error) {
	variables := slices.Clone(tuned.Variables)
	for _, file := range tuned.Files {
		path, err := b.options.Cluster.Put(ctx, fmt.Sprintf("%.6x-%s", sha256.Sum256([]byte(file.Text)), file.Name), []byte(file.Text))
		if err != nil {
			return nil, err
		}
		for i := range variables {
			if variables[i].Name == file.Variable {
				variables[i].Value = path
			}
		}
	}
	return b.harms(ctx, step.Settings{Extra: variables}, step.Settings{Extra: current})
}

func (b *Bench) harms(ctx context.Context, tuned, current step.Settings) ([]study.Harm, error) {
	if !b.SweepsHarms() {
		return nil, nil
	}
	tuned.Deadline = b.pace.otherDeadline()
	current.Deadline = tuned.Deadline
	return b.traits().Library.Harms(ctx, tuned, current)
}
