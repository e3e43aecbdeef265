package mpi

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"autotune/internal/space"
)

var (
	tuningVariable = regexp.MustCompile(`^(OMPI_MCA_(pml|btl|mtl|coll|mpi_yield)|UCX_|FI_(PROVIDER=|TCP|VERBS|OFI)|PSM\d?_|MPIR_CVAR_|MV2_|MVP_|I_MPI_(FABRICS|OFI_PROV|ADJUST|WAIT|ASYNC|EAGER|OFA|DAPL))`)
	closedOption   = regexp.MustCompile(`^(--?g?envnone|--?g?envlist|--export=([^A]|A[^L]).*)$`)
	openOption     = regexp.MustCompile(`^-export(-all)?$`)
)

// staleVariables returns each NAME=VALUE of the environment that the library ignores.
func (k *Knobs) staleVariables() []string {
	stale := slices.DeleteFunc(os.Environ(), func(variable string) bool { return !k.stale.MatchString(variable) })
	slices.Sort(stale)
	return stale
}

// Notes returns what the user should know about the library, their environment and their command line.
func (k *Knobs) Notes() []string {
	var notes []string
	l := k.library
	if k.untried || slices.ContainsFunc(k.transports, func(t transport) bool { return t.driver == "qib" || t.driver == "hfi1" }) {
		notes = append(notes, fmt.Sprintf("The variables for %s on this hardware come from documentation and logs; autotune's own tests have not run them for real.", l))
	}
	stale := k.staleVariables()
	for _, variable := range stale {
		notes = append(notes, fmt.Sprintf("Your environment has %s, which is stale: %s ignores it. Remove it.", variable, l))
	}
	var inherited []string
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); tuningVariable.MatchString(variable) && !slices.Contains(stale, variable) {
			inherited = append(inherited, name)
		}
	}
	if slices.Sort(inherited); inherited != nil {
		notes = append(notes, "The baseline includes these variables of your environment, and the result assumes them: "+strings.Join(inherited, ", ")+".")
	}
	return append(notes, k.overrides()...)
}

// overrides warns where the command line beats the environment, through which the knobs work.
func (k *Knobs) overrides() []string {
	var notes []string
	l := k.library
	if option := l.launcherOption(closedOption); option != "" {
		notes = append(notes, fmt.Sprintf("The command's %s keeps the knobs' variables from the ranks. Remove it, or nothing can be tuned.", option))
	}
	if l.startedBy("mpirun_rsh") && len(l.typed) > 1 && l.launcherOption(openOption) == "" {
		notes = append(notes, "mpirun_rsh passes the knobs' variables to the ranks only with -export-all. Add it, or nothing can be tuned.")
	}
	typed, owners := l.typedSettings(), k.owners()
	for _, name := range slices.Sorted(maps.Keys(typed)) {
		if knob, owned := owners[name]; owned {
			notes = append(notes, fmt.Sprintf("The command's own `%s` overrides the knob %s. Remove it to have that tuned, or give --skip %[2]s.", typed[name], knob))
		}
	}
	return notes
}

// owners finds the knob behind each variable that some configuration sets.
func (k *Knobs) owners() map[string]space.Name {
	owners := map[string]space.Name{}
	for _, base := range slices.Concat(k.Probes(), k.offer.Early, []space.Config{{}}) {
		for _, knob := range k.offer.Knobs {
			for _, v := range knob.Values {
				config := maps.Clone(base)
				config[knob.Name] = v
				variables, _, _ := k.spell(k.offer.Knobs.Resolve(config))
				for _, variable := range variables {
					if _, owned := owners[variable.Name]; !owned {
						owners[variable.Name] = variable.Knob
					}
				}
			}
		}
	}
	return owners
}
