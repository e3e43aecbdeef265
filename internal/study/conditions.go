package study

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"autotune/internal/inventory"
)

// The aspects of Conditions beside those of the nodes.
const (
	LabAspect       inventory.Aspect = "lab"
	EngineAspect    inventory.Aspect = "engine"
	LibraryAspect   inventory.Aspect = "library"
	VersionAspect   inventory.Aspect = "version"
	PartitionAspect inventory.Aspect = "partition"
	SizeAspect      inventory.Aspect = "size"
)

// Conditions are what a result depends on, beside the work itself. An empty field is unknown, and differs from nothing.
type Conditions struct {
	Lab       bool    `json:"lab,omitempty"`
	Engine    string  `json:"engine,omitempty"`
	MPI       Library `json:"mpi,omitzero"`
	Partition string  `json:"partition,omitempty"`
	Nodes     int     `json:"nodes,omitempty"`
	PPN       int     `json:"ppn,omitempty"`
	Traits    Traits  `json:"traits,omitempty"`
}

// Traits has the values that some nodes have for each of inventory.Traits, by the trait's name.
type Traits map[string][]string

// TraitsOf describes nodes.
func TraitsOf(nodes ...inventory.Node) Traits {
	traits := Traits{}
	for _, trait := range inventory.Traits() {
		for _, node := range nodes {
			if value := trait.Of(node); value != "" && !slices.Contains(traits[trait.Name], value) {
				traits[trait.Name] = append(traits[trait.Name], value)
			}
		}
		slices.Sort(traits[trait.Name])
	}
	return traits
}

// Conditions returns those under which the study was measured.
func (s *Study) Conditions() Conditions {
	return Conditions{
		Lab: s.Site.Lab, Engine: s.Engine, MPI: Library{Name: s.Site.MPI.Name, Version: s.Site.MPI.Version},
		Partition: s.Site.Partition, Nodes: len(s.Site.Hosts), PPN: s.Site.PPN, Traits: TraitsOf(s.Site.Inventory.Nodes...),
	}
}

var nodeTraits = inventory.Traits()

// Differences says how now differs in the given aspects. Nodes are no different if each of their values occurred before.
func (c Conditions) Differences(now Conditions, aspects ...inventory.Aspect) (differences []inventory.Difference) {
	differ := func(aspect inventory.Aspect, name, was, now string) {
		if was != now && was != "" && now != "" && slices.Contains(aspects, aspect) {
			differences = append(differences, inventory.Difference{Aspect: aspect, Trait: name, Was: was, Now: now})
		}
	}
	differ(LabAspect, "lab", strconv.FormatBool(c.Lab), strconv.FormatBool(now.Lab))
	differ(EngineAspect, "engine", c.Engine, now.Engine)
	if c.MPI.Name != now.MPI.Name {
		differ(LibraryAspect, "MPI", c.MPI.nameAndVersion(), now.MPI.nameAndVersion())
	} else if c.MPI.Version != now.MPI.Version {
		differ(VersionAspect, "MPI", c.MPI.nameAndVersion(), now.MPI.nameAndVersion())
	}
	differ(PartitionAspect, "partition", c.Partition, now.Partition)
	differ(SizeAspect, "nodes", unlessZero(c.Nodes), unlessZero(now.Nodes))
	differ(SizeAspect, "ranks per node", unlessZero(c.PPN), unlessZero(now.PPN))
	for _, trait := range nodeTraits {
		before, after := c.Traits[trait.Name], now.Traits[trait.Name]
		if slices.ContainsFunc(after, func(value string) bool { return !slices.Contains(before, value) }) {
			differ(trait.Aspect, trait.Name, strings.Join(before, " or "), strings.Join(after, " or "))
		}
	}
	return differences
}

// Same reports whether now has no Differences in the given aspects.
func (c Conditions) Same(now Conditions, aspects ...inventory.Aspect) bool {
	return len(c.Differences(now, aspects...)) == 0
}

// The aspects that each use of an earlier result needs to be the same.
var (
	// ForHints lets a study's trials steer another search.
	ForHints = []inventory.Aspect{LabAspect, EngineAspect, LibraryAspect, inventory.Hardware}
	// ForResuming lets new trials be compared with a study's own.
	ForResuming = []inventory.Aspect{LabAspect, EngineAspect, LibraryAspect, VersionAspect, inventory.Hardware}
	// ForJobs lets a job use published settings. Its size need only be near the study's.
	ForJobs = []inventory.Aspect{LibraryAspect, VersionAspect, PartitionAspect, inventory.Hardware}
	// ForTrusting leaves no reason to measure again.
	ForTrusting = []inventory.Aspect{LibraryAspect, VersionAspect, inventory.Hardware, inventory.Kernel, inventory.Firmware}
)

func (l Library) nameAndVersion() string {
	return strings.TrimSpace(fmt.Sprint(l.Name, " ", l.Version))
}

func unlessZero(n int) string { return strings.TrimPrefix(strconv.Itoa(n), "0") }
