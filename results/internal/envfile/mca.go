package envfile

import (
	"slices"
	"strings"

	"autotune/internal/show"
	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/results/internal/digest"
)

const (
	mcaPrefix = "OMPI_MCA_"
	// envList is how Open MPI passes other programs' variables to its ranks.
	envList = "mca_base_env_list"
)

// writeMCA writes an Open MPI parameter file. That format has no quoting, so a value that it would alter is refused.
func writeMCA(f *file) error {
	if name := f.Site.MPI.Name; name != "" && name != "openmpi" {
		return usage.Errorf("only Open MPI reads the mca format, and study %s is for %s; use --format sh", f.Name, digest.LibraryName(f.Site.MPI))
	}
	var passed, forwarded []string
	for _, v := range f.Exports() {
		parameter := strings.HasPrefix(v.Name, mcaPrefix)
		switch {
		case v.Remove:
		case v.Value != strings.TrimSpace(show.Line(v.Value)), !parameter && strings.Contains(v.Value, ";"):
			return cannotHold("an mca file", v)
		case v.Name == mcaPrefix+envList:
			forwarded = strings.Split(v.Value, ";")
		case !parameter:
			passed = append(passed, v.Name+"="+v.Value)
		}
	}
	for _, entry := range forwarded {
		if !slices.ContainsFunc(passed, func(p string) bool { return strings.HasPrefix(p, entry+"=") }) {
			passed = append(passed, entry)
		}
	}
	f.header()
	f.comment("Use as ~/.openmpi/mca-params.conf, or name it in OMPI_MCA_mca_base_param_files.")
	f.settings(func(v study.Variable) string {
		name, parameter := strings.CutPrefix(v.Name, mcaPrefix)
		switch {
		case v.Remove:
			return "# " + v.Name + " must not be set, which this format cannot express."
		case !parameter || name == envList:
			return "# " + v.Name + " is in the last line."
		}
		return name + " = " + v.Value
	})
	if len(passed) > 0 {
		f.line("")
		f.comment("Sets variables that are not Open MPI's own, on every rank.")
		f.line("%s = %s", envList, strings.Join(passed, ";"))
	}
	return nil
}
