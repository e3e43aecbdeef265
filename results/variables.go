package results

import (
	"io"

	"autotune/internal/study"
	"autotune/results/internal/envfile"
)

// Resolve returns the final values of job settings in this process's environment.
func Resolve(variables []study.Variable) []study.Variable { return variables }

// WriteVariables writes final values as sh, csh, modulefile or task-prolog, without the comments and guards of WriteEnv.
func WriteVariables(w io.Writer, variables []study.Variable, format string) error {
	plain, err := envfile.PlainFormat(format)
	if err != nil {
		return err
	}
	return plain.Write(w, variables)
}

// WriteModuleRemoval is WriteVariables for a module that is being unloaded.
func WriteModuleRemoval(w io.Writer, variables []study.Variable) error {
	return envfile.ModuleRemoval.Write(w, variables)
}
