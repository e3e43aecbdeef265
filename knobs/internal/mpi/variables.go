package mpi

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"autotune/internal/space"
	"autotune/internal/study"
)

const (
	envList       = "OMPI_MCA_mca_base_env_list"
	forwardReason = "Open MPI passes other libraries' variables to remote ranks only if they are listed here; add your own here too, in place of mpirun -x"
)

// Variables spells a resolved configuration, followed by extra and by whatever carries both to remote ranks.
// The baseline has no variables: it is the user's environment as it stands.
func (k *Knobs) Variables(config space.Config, extra []study.Variable) []study.Variable {
	variables, _, _ := k.spell(config)
	return k.library.forward(append(variables, extra...))
}

// speller gathers variables, each under the knob that it serves.
type speller struct {
	variables []study.Variable
}

func (s *speller) add(knob space.Name, reason string, devices []string, settings ...setting) {
	for _, each := range settings {
		v := study.Variable{Name: each.name, Value: each.value, Knob: knob, Reason: reason, Devices: devices}
		if each.counts {
			v.Knob, v.Reason = space.Rails, "How many rails share a large message"
		}
		if each.value == "" {
			v.Remove, v.Reason, v.Devices = true, "It would contradict the other settings", nil
		}
		_, inherited := os.LookupEnv(v.Name)
		if (inherited || !v.Remove) && !sets(s.variables, v.Name) {
			s.variables = append(s.variables, v)
		}
	}
}

func sets(variables []study.Variable, name string) bool {
	return slices.ContainsFunc(variables, func(v study.Variable) bool { return v.Name == name })
}

func (k *Knobs) spell(config space.Config) ([]study.Variable, path, error) {
	p, err := k.path(config)
	if err != nil {
		return nil, p, err
	}
	var s speller
	if p.forced {
		chooser := transportKnob
		if value(config, transportKnob) == space.Unset {
			chooser = space.Fabric
		}
		s.add(chooser, fmt.Sprintf("Use the %s transport, and fail rather than fall back", p.name), nil, p.choose...)
	}
	if p.forced && p.route.rails != nil {
		s.add(space.Fabric, "Send over "+strings.Join(p.route.names, " and ")+" only", devices(p.route.rails), p.point(p.route)...)
		if policy := value(config, policyKnob); policy == p.policy {
			s.add(policyKnob, "Share messages between the rails by the "+string(policy)+" policy", nil, p.spread(p.route)...)
		}
	}
	eager := p.eager
	if len(k.networks) == 0 {
		eager = k.sharedEager
	}
	if limit := value(config, eagerKnob); limit != space.Unset && eager != "" {
		s.add(eagerKnob, "Send messages up to this many bytes without asking the receiver first", nil, set(eager, string(limit)))
	}
	k.spellToggle(&s, config, waitKnob, k.wait, "How a rank waits for a message: ")
	k.spellToggle(&s, config, progressKnob, k.progress, "Progress while the program computes: ")
	k.spellAlgorithms(&s, config)
	if p.forced {
		for _, stale := range k.staleVariables() {
			name, _, _ := strings.Cut(stale, "=")
			if !sets(s.variables, name) {
				s.variables = append(s.variables, study.Variable{Name: name, Remove: true, Knob: space.Fabric, Reason: k.library.String() + " ignores it"})
			}
		}
	}
	return s.variables, p, nil
}

func (k *Knobs) spellToggle(s *speller, config space.Config, name space.Name, t toggle, reason string) {
	knob, offered := k.offer.Knobs.Find(name)
	switch chosen := value(config, name); {
	case !offered || chosen == knob.Default:
	case chosen == t.on:
		s.add(name, reason+string(chosen), nil, append([]setting{set(t.variable, "1")}, t.also...)...)
	case chosen == t.off:
		s.add(name, reason+string(chosen), nil, set(t.variable, "0"))
	}
}

var (
	exportOption = regexp.MustCompile(`^--?x$`)
	plainWord    = regexp.MustCompile(`^\S+$`)
)

// forward adds what Open MPI needs to pass variables on. The other launchers pass on the whole environment.
func (l *Library) forward(variables []study.Variable) []study.Variable {
	if l.name != openMPI {
		return variables
	}
	var names, assignments []string
	for _, v := range variables {
		if !v.Remove && !strings.HasPrefix(v.Name, "OMPI_") {
			names, assignments = append(names, v.Name), append(assignments, v.Name+"="+v.Value)
		}
	}
	if names == nil {
		return variables
	}
	// Open MPI 4 refuses the list beside -x. The fork agent splits its words at spaces, so it cannot serve always.
	if l.major() < 5 && l.launcherOption(exportOption) != "" && !slices.ContainsFunc(assignments, func(a string) bool { return !plainWord.MatchString(a) }) {
		return append(variables, study.Variable{
			Name: mca("orte_fork_agent"), Value: strings.TrimSpace("env " + strings.Join(assignments, " ") + " " + os.Getenv(mca("orte_fork_agent"))),
			Reason: "Passes the variables above to remote ranks, in a way that Open MPI allows beside mpirun -x",
		})
	}
	listed := strings.FieldsFunc(os.Getenv(envList), func(r rune) bool { return r == ';' })
	listed = slices.DeleteFunc(listed, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return sets(variables, name)
	})
	return append(variables, study.Variable{Name: envList, Value: strings.Join(append(listed, names...), ";"), Reason: forwardReason})
}
