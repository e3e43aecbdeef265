package results

import (
	"io"
	"os"

	"autotune/internal/study"
	"autotune/results/internal/envfile"
)

// Resolve returns the final values of job settings in this process's environment.
func Resolve(variables []study.Variable) []study.Variable {
	return study.Resolve(variables, study.Surroundings{Getenv: os.Getenv, FromFiles: envfile.FromFiles})
}

// WriteVariables writes final values as sh, csh or task-prolog, without the comments and guards of WriteEnv.
func WriteVariables(w io.Writer, variables []study.Variable, format string) error {
	plain, err := envfile.PlainFormat(format)
	if err != nil {
		return err
	}
	return plain.Write(w, variables)
}
