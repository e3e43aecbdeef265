package workloads

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"autotune/internal/study"
	"autotune/runners"
)

// PlaceFiles puts a job's files on the nodes, and returns its variables with the paths filled in.
func PlaceFiles(ctx context.Context, cluster *runners.Cluster, job study.Job) ([]study.Variable, error) {
	variables := slices.Clone(job.Variables)
	for _, file := range job.Files {
		path, err := cluster.Put(ctx, fmt.Sprintf("%.6x-%s", sha256.Sum256([]byte(file.Text)), file.Name), []byte(file.Text))
		if err != nil {
			return nil, err
		}
		for i := range variables {
			if variables[i].Name == file.Variable {
				variables[i].Value = path
			}
		}
	}
	return variables, nil
}
